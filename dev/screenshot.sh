#!/usr/bin/env bash
# Builds a small simulated fleet on the stack in $1, and saves a picture of its console as $2.
set -euo pipefail
. "$1/env"
export SLIPWAY_ORG=shops
slipway org set shops >/dev/null
SLIPWAY_TOKEN=$(slipway token create on-call --role admin)

cluster() {
	printf '{name: %s, displayName: %s, template: simulated, version: %s, labels: {env: %s}, pools: [{name: workers, count: %s}], %s}' "$@" |
		slipway apply -f - >/dev/null 2>&1
}
cluster berlin 'Berlin warehouse' v1.34.0 prod 4 'channel: stable' &
cluster hamburg 'Hamburg port' v1.34.0 prod 2 'channel: stable' &
cluster lisbon 'Lisbon store' v1.33.4 legacy 2 'channel: previous' &
cluster staging 'Before production' v1.34.3 test 1 'channel: stable' &
# This add-on cannot be fetched, so the create fails.
cluster vienna 'Vienna store' v1.34.3 test 1 \
	"addons: [{name: till, helm: {repository: '$SLIPWAY_SERVER/charts', chart: till, version: 1.0.0}}]" &
wait
slipway rollout start patch-3 -l env=prod --version v1.34.3 --waves 1,100% --approver on-call --no-wait >/dev/null
timeout 180 bash -c 'until slipway rollout get patch-3 | grep "awaiting approval" >/dev/null; do sleep 1; done'

chromium --headless --disable-gpu --hide-scrollbars --window-size=1360,860 --user-data-dir="$1/chromium" \
	--host-resolver-rules='MAP * ~NOTFOUND, EXCLUDE 127.0.0.1' $([ "$(id -u)" != 0 ] || echo --no-sandbox) \
	--screenshot="$2" "$(slipway console)" 2>/dev/null
