# entrypoint.sh sets the variables. Litestream reads the AWS_ keys by itself.
dbs:
  - path: "${PAIDONCE_DB}"
    replica:
      url: "${DB_REPLICA_URL}"

# The server asks here whether the replica is up to date.
socket:
  enabled: true
  path: "${PAIDONCE_LITESTREAM_SOCKET}"

# Each check lists the bucket twice, even when the shop is idle, and lists are billed.
l0-retention-check-interval: 10m

snapshot:
  interval: 24h
  retention: 72h

# Inside fly.toml's kill_timeout.
shutdown-sync-timeout: 20s

logging:
  level: warn
  type: json
  stderr: true
