# shellcheck shell=bash
# Prometheus scrapes with a token, the rules that we ship fire, and each query of the Grafana dashboard finds data.
# lab: alerting
# variants: debian
# deadline: 420

export FABRICWATCH_ADMIN_TOKEN=lab-admin-token-0123456789
start_server
server=$!
expect "the server answers" /hosts '.total == 0'
start_prometheus
expect_samples "Prometheus verifies it, and scrapes with a metrics token" 'up{job="fabricwatch"} == 1 and on () fabricwatch_jobs'
expect_samples "or with the read token" 'up{job="reader"} == 1'
expect_samples "and is refused with none" 'up{job="stranger"} == 0 and on () fabricwatch_http_requests_total{code="401"}'
# A rule that is evaluated before the first scrape finds no target, until its next turn.
expect_samples "no rule holds on a server with no fault" 'absent(ALERTS) and on () up{job="fabricwatch"} offset 6s == 1'

FABRICWATCH_TOKEN=$FABRICWATCH_ADMIN_TOKEN "$LAB_BIN/fabricwatch-sim" demo --server "${server_url:?}" \
    >"$LAB_OUT/sim.log" 2>&1 &
send_readings pulled 1 active '{"symbol_error": 0}'
send_readings pulled 2 down '{"symbol_error": 0}'
send_readings roce 1 active '{"rx_crc_errors": 0}'
MODULE='{"serial": "A1", "medium": "optical", "temperature": {"values": [90]}}' send_readings hot 1 active '{"symbol_error": 0}'
expect_firing FabricJobFailed 'verdict="fabric"'
expect_firing FabricLinkDown 'link="pulled mlx5_0:1"'
expect_firing FabricLinkDegraded 'simulated="true"'
expect_samples "the silent host's alert is on its way" 'ALERTS{alertname="FabricAgentsSilent"}'

PATIENCE=90 expect_samples "Prometheus has looked for two minutes" 'up{job="fabricwatch"} offset 2m == 1'
qp_access_error=3 device_fatal=8
send_readings roce 2 active '{"rx_crc_errors": 7}' "$qp_access_error" "$device_fatal"
expect_firing FabricQpErrors 'host="roce"'
expect_firing FabricAdapterFatal 'host="roce"'

dashboard_queries >"$TMPDIR/queries"
[[ -s $TMPDIR/queries ]] || fail "the dashboard has queries"
while read -r query; do
    expect_samples "the dashboard finds $query" "$query"
done <"$TMPDIR/queries"
SWEEPS=true send_readings n1.sweep 1 active '{}'
while read -r name; do
    expect_samples "the rules find $name" "$name"
done < <(grep -oE 'fabricwatch_\w+' "${deploy:?}/prometheus/rules.yml" | sort -u)

kill "$server"
expect_firing FabricwatchDown
