# shellcheck shell=bash
# Debian's Alertmanager. It passes what it gets on to the lab's webhook.

alertmanager_url=http://127.0.0.1:9093

# start_alertmanager WEBHOOK_URL
start_alertmanager() {
    cat >"$TMPDIR/alertmanager.yml" <<CONFIG
route: {receiver: lab, group_by: ['...'], group_wait: 1s, group_interval: 1s}
receivers: [{name: lab, webhook_configs: [{url: '$1'}]}]
CONFIG
    prometheus-alertmanager --config.file "$TMPDIR/alertmanager.yml" --storage.path "$TMPDIR/alertmanager" \
        --web.listen-address "${alertmanager_url#http://}" --cluster.listen-address '' >>"$LAB_OUT/alertmanager.log" 2>&1 &
    alertmanager_pid=$!
    eventually 30 alertmanager_meets true || fail "Alertmanager starts" "$(<"$LAB_OUT/alertmanager.log")"
}

stop_alertmanager() {
    kill "$alertmanager_pid"
    wait "$alertmanager_pid" || true
}

alertmanager_meets() {
    curl --silent --fail "$alertmanager_url/api/v2/alerts" >"$TMPDIR/alerts" && jq --exit-status "$1" "$TMPDIR/alerts" >/dev/null
}

# [PATIENCE=SECONDS] expect_in_alertmanager CLAIM JQ_CONDITION: the list of its active alerts comes to meet the condition.
expect_in_alertmanager() {
    eventually "${PATIENCE:-30}" alertmanager_meets "$2" || fail "$1" "its alerts do not meet: $2" "$(<"$TMPDIR/alerts")"
    echo "ok: $1"
}
