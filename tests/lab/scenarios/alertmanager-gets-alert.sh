# shellcheck shell=bash
# The real Alertmanager gets an incident, gets it again after its own restart, and sees it resolve.
# lab: alerting
# variants: debian
# deadline: 600

webhook=$(start_webhook)
cat >"$TMPDIR/config.toml" <<CONFIG
[[receivers]]
name = "on-call"
kind = "alertmanager"
url = "${alertmanager_url:?}"
CONFIG
start_server --config "$TMPDIR/config.toml"
start_host node1
burst='map(select(.labels.alertname == "QpErrorBurst" and .labels.host == "node1"))'

set_port node1 hw_counters/req_cqe_error 12
expect "the alert waits while Alertmanager is down" /deliveries \
    '.items[0] | .state == "waiting" and (.outcome // "" | startswith("cannot connect"))'
start_alertmanager "$webhook"
expect_in_alertmanager "it arrives, with a link to its page" \
    "$burst | length == 1 and (.[0].generatorURL | test(\"/incidents/1.from=\")) and .[0].annotations.summary != null"
expect_alerts "Alertmanager passes it on" "$burst | .[0].status == \"firing\""

TOKEN=${admin_token:?} api POST /receivers/on-call/test >"$TMPDIR/test"
expect_in_alertmanager "a test arrives" 'any(.labels.alertname == "FabricwatchTest")'

stop_alertmanager
start_alertmanager "$webhook"
# More errors, so that the incident outlasts the wait.
set_port node1 hw_counters/req_cqe_error 24
PATIENCE=75 expect_in_alertmanager "a restarted Alertmanager has it again within a minute" "$burst | length == 1"

PATIENCE=420 expect "the incident resolves" '/deliveries?incident=1' \
    '.items[0] | .topic == "resolved" and .state == "delivered"'
PATIENCE=5 expect_in_alertmanager "Alertmanager drops it at once" "$burst | length == 0"
expect_alerts "Alertmanager passes the end on, and no end before it" \
    "$burst | map(.status) | .[-1] == \"resolved\" and (.[:-1] | all(. == \"firing\"))"
