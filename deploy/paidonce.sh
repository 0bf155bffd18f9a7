#!/bin/sh
# The image's `paidonce` command. `fly ssh console` signs in as root, and the
# server could not open a file that root had made.
if [ "$(id -u)" = 0 ]; then
	exec su-exec paidonce /opt/paidonce/paidonce "$@"
fi
exec /opt/paidonce/paidonce "$@"
