# shellcheck shell=bash disable=SC2154
# 20 nodes over 30 days at the default retention, beside what Prometheus takes for the same counters every 10 s.

# shellcheck source=tests/bench/load.sh
source "$BENCH_PROJECT/tests/bench/load.sh"
nodes=20 days=30

# Only its chunks count, and no sample is late: both favour Prometheus.
"$BENCH_BIN/fabricwatch-sim" exporters --nodes $nodes 2>exporters.log &
curl --silent --fail --noproxy '*' --output history.txt "$(address_in exporters.log)/2/720"
promtool tsdb create-blocks-from openmetrics history.txt blocks >/dev/null
per_sample=$(ratio "$(cat blocks/*/chunks/* | wc -c)" "$(jq --slurp 'map(.stats.numSamples) | add' blocks/*/meta.json)")
theirs=$(awk "BEGIN { printf \"%.0f\", $per_sample * $nodes * 8 * 40 * $days * 8640 / 1e6 }")

# Traffic is stored by the minute, so a reading each minute leaves as much as one every 10 s.
start_server
start_load month --nodes $nodes --interval 1m --backlog ${days}d --for 0s
wait "$load"
expect_all_stored month
# A new start applies the retention to what arrived already old.
kill "$server" && wait "$server"
start_server
has_measured() { [[ -n $(metric database_bytes) ]]; }
wait_until 600 has_measured
sleep 10
kill "$server" && wait "$server"

ours=$(du --total --bytes bench.db* | awk 'END { printf "%.0f", $1 / 1e6 }')
echo "  the database: $ours MB; Prometheus: $per_sample bytes a sample, so $theirs MB"
at_most "disk over Prometheus's" "$(ratio "$ours" "$theirs")" 0.25
