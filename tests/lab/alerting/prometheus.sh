# shellcheck shell=bash
# The real Prometheus, on the settings and rules that we ship, and hosts for it to hear of.

prometheus_address=127.0.0.1:9090
deploy=$LAB_ROOT/../../deploy

metrics_token() {
    FABRICWATCH_TOKEN=${admin_token:?} "$LAB_BIN/fabricwatch" token create --role metrics --name prometheus --server "${server_url:?}"
} 2>>"$LAB_OUT/token.log"

# Also scrapes over plain HTTP: with no token as the job "stranger", and with the read token as "reader".
start_prometheus() {
    cp -r "$deploy/prometheus" "$TMPDIR/prometheus"
    metrics_token >"$TMPDIR/prometheus/fabricwatch.token"
    cp "$TMPDIR/fabricwatch.db.ca.crt" "$TMPDIR/prometheus/fabricwatch-ca.crt"
    cat >>"$TMPDIR/prometheus/prometheus.yml" <<YAML
  - {job_name: stranger, static_configs: [targets: ["127.0.0.1:9470"]]}
  - {job_name: reader, static_configs: [targets: ["127.0.0.1:9470"]], authorization: {credentials: ${read_token:?}},
     metric_relabel_configs: [{action: drop, source_labels: [__name__], regex: .+}]}
global: {scrape_interval: 2s, evaluation_interval: 2s}
YAML
    prometheus --config.file "$TMPDIR/prometheus/prometheus.yml" --storage.tsdb.path "$TMPDIR/prometheus/data" \
        --web.listen-address "$prometheus_address" >"$LAB_OUT/prometheus.log" 2>&1 &
}

has_samples() {
    curl --silent --show-error --max-time 30 --data-urlencode "query=$1" "http://$prometheus_address/api/v1/query" \
        >"$TMPDIR/samples" 2>&1 && jq --exit-status 'any(.data.result[]?; .value[1] != "NaN")' "$TMPDIR/samples" >/dev/null
}

# [PATIENCE=SECONDS] expect_samples CLAIM QUERY
expect_samples() {
    eventually "${PATIENCE:-30}" has_samples "$2" || fail "$1" "no samples for: $2" "$(<"$TMPDIR/samples")"
    echo "ok: $1"
}

# expect_firing ALERT [MATCHER]
expect_firing() {
    PATIENCE=150 expect_samples "$1 fires" "ALERTS{alertstate=\"firing\", alertname=\"$1\", ${2:-}}"
}

# Each panel's query and each variable's, with Grafana's variables filled in.
dashboard_queries() {
    jq --raw-output '
        (.panels[].targets[]?.expr), (.templating.list[] | select(.type == "query").query
            | capture("^label_values\\((?<series>.*), (?<label>\\w+)\\)$") // error("cannot read \(.)")
            | "count by (\(.label)) (\(.series)) unless on (\(.label)) vector(1)")
        | gsub("\\$instance"; "127.0.0.1:9470") | gsub("\\$host"; ".*")
        | gsub("\\$__rate_interval"; "1m") | gsub("\\$__range"; "1h")' "$deploy/grafana/fabricwatch.json"
}

# [SWEEPS=true] [MODULE=JSON] send_readings HOST SEQUENCE STATE COUNTERS [EVENT...]: one upload of a host that reports every hour.
send_readings() {
    jq --null-input --arg host "$1" --argjson seq "$2" --arg state "$3" --argjson counters "$4" --arg now "$(now)" \
        --argjson sweeps "${SWEEPS:-false}" --argjson plugged "${MODULE:-null}" '{
        version: 1, stream: $host, host: $host, simulated: true, sent: $now, batches: [{
            seq: $seq, time: $now, since: $now, host: {interval_ms: 3600000, sweeps: $sweeps},
            ports: [{device: "mlx5_0", port: 1, snapshot: {info: {state: $state}, counters: $counters}}],
            measurements: [$plugged | values | {device: "mlx5_0", port: 1, module: .}],
            events: [$ARGS.positional[] | {time: $now, device: "mlx5_0", kind: tonumber, count: 12}]
        }]}' --args "${@:5}" | api POST /ingest --json @- >"$TMPDIR/answer" ||
        fail "the server takes the readings of $1" "$(<"$TMPDIR/answer")"
}

# lint_metrics: prints promtool's objections.
lint_metrics() {
    curl --silent --show-error --fail --compressed --header "Authorization: Bearer $(metrics_token)" \
        "${server_url:?}/metrics" | tee "$LAB_OUT/metrics.txt" | promtool check metrics 2>&1
}
