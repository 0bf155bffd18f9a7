# entrypoint.sh sets DB_REPLICA_URL. Litestream reads the AWS_ keys by itself.
dbs:
  - path: "${PAIDONCE_DB}"
    replica:
      url: "${DB_REPLICA_URL}"

snapshot:
  interval: 24h
  retention: 72h

# Inside fly.toml's kill_timeout.
shutdown-sync-timeout: 20s

logging:
  level: warn
  type: json
  stderr: true
