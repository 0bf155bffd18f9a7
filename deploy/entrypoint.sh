#!/bin/sh
# Starts the server: under Litestream if a replica is configured, else alone.
set -eu
umask 077

if [ -z "${REPLICA_URL:-}" ] && [ -n "${BUCKET_NAME:-}" ]; then
	# These are the variables that `fly storage create` sets.
	REPLICA_URL="s3://$BUCKET_NAME?endpoint=${AWS_ENDPOINT_URL_S3:?must be set with BUCKET_NAME}&region=${AWS_REGION:-auto}"
fi
if [ -z "${REPLICA_URL:-}" ] || [ "${*:-serve}" != serve ]; then
	exec paidonce "$@"
fi

case ${PAIDONCE_DB:-} in
/*) ;;
*)
	echo "paidonce: with a replica, PAIDONCE_DB must be a whole path, such as /data/paidonce.db" >&2
	exit 1
	;;
esac

# The replica's path ends in the database's, so that a new PAIDONCE_DB starts
# empty and never writes over the copy of the old one.
base=${REPLICA_URL%%\?*}
export DB_REPLICA_URL="${base%/}$PAIDONCE_DB${REPLICA_URL#"$base"}"
config=$(dirname "$0")/litestream.yml

# If the replica cannot be read this fails, rather than start an empty shop.
mkdir -p "$(dirname "$PAIDONCE_DB")"
litestream restore -config "$config" -if-db-not-exists -if-replica-exists -integrity-check quick "$PAIDONCE_DB"

# Litestream never lets go of the write-ahead log, which can hold pages from
# before an erasure. Opening and closing the database first removes the log.
if [ -e "$PAIDONCE_DB-wal" ]; then
	paidonce status >/dev/null
fi
exec litestream replicate -config "$config" -exec paidonce
