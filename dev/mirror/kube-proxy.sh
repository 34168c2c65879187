#!/bin/sh
# Starts kube-proxy without its resizing of the connection-tracking table, which is this machine's.
set -e
sed 's/^  maxPerCore: .*/  maxPerCore: 0/' /var/lib/kube-proxy/config.conf >/tmp/config.conf
exec /usr/local/bin/kube-proxy-binary "$@" --config=/tmp/config.conf
