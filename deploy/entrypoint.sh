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
export PAIDONCE_LITESTREAM_SOCKET="${PAIDONCE_LITESTREAM_SOCKET:-${TMPDIR:-/tmp}/paidonce-litestream-$$.sock}"
config=$(dirname "$0")/litestream.yml

# If the replica cannot be read, or is damaged, this fails rather than start an
# empty or a broken shop. The copy gets its name only once all of it has been
# checked, so a start that is cut short leaves nothing that the next would trust.
if [ ! -e "$PAIDONCE_DB" ]; then
	folder=$(dirname "$PAIDONCE_DB")
	draft=$PAIDONCE_DB.restoring
	mkdir -p "$folder"
	rm -f "$draft" "$draft.tmp" "$draft-wal" "$draft-shm"
	litestream restore -config "$config" -if-replica-exists -integrity-check full -o "$draft" "$PAIDONCE_DB"
	if [ -e "$draft" ]; then
		# What a deleted database left behind would be applied to the copy.
		rm -rf "$PAIDONCE_DB-wal" "$PAIDONCE_DB-shm" "$folder/.$(basename "$PAIDONCE_DB")-litestream"
		mv "$draft" "$PAIDONCE_DB"
	fi
fi

# Litestream never lets go of the write-ahead log, which can hold pages from
# before an erasure. Opening and closing the database first removes the log.
if [ -e "$PAIDONCE_DB" ] && [ -e "$PAIDONCE_DB-wal" ]; then
	paidonce status >/dev/null
fi
exec litestream replicate -config "$config" -exec paidonce
