# shellcheck shell=bash disable=SC2154
# 1,000,000 ports on PostgreSQL and VictoriaMetrics. One server takes every upload and holds the lease, and one follows.
# Hosts have 64 ports, since each takes a connection. The interval is what two cores can keep up with.
# shellcheck source=tests/bench/load.sh
source "$BENCH_PROJECT/tests/bench/load.sh"
nodes=15625 interval=${BENCH_INTERVAL:-240}
start_postgres
start_series_store
start_webhook >webhook.url
flags=(--database "$database" --series-store "$series_url" --webhook "$(cat webhook.url)")
start_server taker "${flags[@]}"
taker=$server taker_url=$url
start_load taker --nodes $nodes --ports 64 --interval "${interval}s" --for $((3 * interval))s
start_server follower "${flags[@]}"

# The first round describes the ports, and the second creates their series. The third is the usual kind.
cpu() { echo "$(cpu_so_far "$taker") $(cpu_so_far "$server") $(postgres_cpu_so_far) $(cpu_so_far "$victoria")"; }
sleep $((2 * interval))
measured=$((interval / 2))
read -r -a before < <(cpu)
sleep $measured
read -r -a after < <(cpu)
for at in 0 1 2 3; do share[at]=$(percent_of_a_core "${before[at]}" "${after[at]}"); done
echo "  of a core: ${share[0]}% to take, ${share[1]}% to follow, PostgreSQL ${share[2]}%, VictoriaMetrics ${share[3]}%"

for host in load11 load22 load33; do
    at_most "seconds from a burst on $host, at the follower, to its alert" "$(seconds_to_alert $host)" 5
done
url=$taker_url
time_pages 2 125
check "the server knows 1,000,000 ports" jq -e '.total == 1000000' links.json
get 'hosts/load11' page.out >/dev/null
check "a host's page has its traffic" grep -qE 'peak [0-9.]+ Gb/s' page.out

wait "$load"
get 'api/v1/changes?limit=1' changes.json >/dev/null
check "each change of an error counter is stored once" jq -e ".total == $(jq .error_changes taker.json)" changes.json
echo "  $(jq .live_put_off taker.json) readings were put off; the slowest took $(jq .slowest_ms taker.json) ms"
at_most "MiB at the peak, to take and serve pages" "$(peak_mib_of "$taker")" 4096
at_most "MiB at the peak, to follow" "$(peak_mib_of "$server")" 4096
echo "  VictoriaMetrics: $(peak_mib_of "$victoria") MiB"
