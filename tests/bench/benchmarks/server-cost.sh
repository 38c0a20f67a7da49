# shellcheck shell=bash disable=SC2154
# 1,000 nodes of 8 ports and 40 counters, every 10 s: the server on SQLite, on PostgreSQL, and Prometheus, all at once.

# shellcheck source=tests/bench/load.sh
source "$BENCH_PROJECT/tests/bench/load.sh"
nodes=1000 prometheus_address=127.0.0.1:19390

"$BENCH_BIN/fabricwatch-sim" exporters --nodes $nodes 2>exporters.log &
jq -n --arg address "$(address_in exporters.log | cut -d/ -f3)" "{scrape_configs: [{job_name: \"nodes\", scrape_interval: \"10s\",
    static_configs: [range(1; $nodes + 1) | {targets: [\$address], labels: {__metrics_path__: \"/\(.)\", instance: \"load\(.)\"}}]}]}" \
    >prometheus.yml
prometheus --config.file prometheus.yml --storage.tsdb.path tsdb --web.listen-address $prometheus_address 2>prometheus.log &
prometheus=$!

start_postgres
start_server shared --database "$database"
start_load shared --nodes $nodes --for $((warm_up + measured))s
shared=$server shared_url=$url shared_load=$load

start_server alone
start_load alone --nodes $nodes --for $((warm_up + measured))s

cpu() {
    echo "$(cpu_so_far "$server") $(cpu_so_far $prometheus) $(cpu_so_far "$shared") $(postgres_cpu_so_far)"
}
sleep "$warm_up"
read -r -a before < <(cpu)
sleep "$measured"
read -r -a after < <(cpu)
for at in 0 1 2 3; do share[at]=$(percent_of_a_core "${before[at]}" "${after[at]}"); done
ours=$(peak_mib_of "$server") theirs=$(peak_mib_of $prometheus)

echo "  on SQLite: ${share[0]}% of a core and $ours MiB; Prometheus: ${share[1]}% and $theirs MiB"
echo "  on PostgreSQL: ${share[2]}% and $(peak_mib_of "$shared") MiB, and PostgreSQL itself ${share[3]}%"
at_most "CPU over Prometheus's" "$(ratio "${share[0]}" "${share[1]}")" 0.25
at_most "memory over Prometheus's" "$(ratio "$ours" "$theirs")" 0.2
curl --silent --noproxy '*' --data 'query=sum(scrape_samples_scraped)' --output scraped.json "http://$prometheus_address/api/v1/query"
check "Prometheus scraped every counter" jq -e ".data.result[0].value[1] | tonumber == $nodes * 8 * 40" scraped.json
wait "$load" "$shared_load"
expect_all_stored alone
echo "  a full scrape of /metrics: $(get metrics metrics.txt) s for $(grep -vc '^#' metrics.txt) series"
url=$shared_url expect_all_stored shared
