# shellcheck shell=bash disable=SC2154
# 1,000, 10,000 and 100,000 ports every 10 s, each on a server of its own, at once. The last is used meanwhile.

# shellcheck source=tests/bench/load.sh
source "$BENCH_PROJECT/tests/bench/load.sh"
start_webhook >webhook.url
sizes=(125 1250 12500) used=90 warm_up=60
for nodes in "${sizes[@]}"; do
    start_server "nodes-$nodes" --webhook "$(cat webhook.url)"
    start_load "nodes-$nodes" --nodes "$nodes" --for $((warm_up + measured + used))s
    servers[nodes]=$server urls[nodes]=$url loads[nodes]=$load
done

sleep "$warm_up"
for nodes in "${sizes[@]}"; do before[nodes]=$(cpu_so_far "${servers[nodes]}"); done
sleep "$measured"
for nodes in "${sizes[@]}"; do
    share[nodes]=$(percent_of_a_core "${before[nodes]}" "$(cpu_so_far "${servers[nodes]}")")
    memory[nodes]=$(peak_mib_of "${servers[nodes]}")
    echo "  $((8 * nodes)) ports: ${share[nodes]}% of a core and ${memory[nodes]} MiB"
done
at_most "CPU for ten times the ports, over that for 10,000" "$(ratio "${share[12500]}" "${share[1250]}")" 12
at_most "memory for ten times the ports, over that for 10,000" "$(ratio "${memory[12500]}" "${memory[1250]}")" 12

time_pages 0.3 1000
for host in load11 load22 load33; do
    at_most "seconds from a burst on $host to its alert" "$(seconds_to_alert $host)" 5
done
check "the server knows 100,000 ports" jq -e '.total == 100000' links.json
echo "  a full scrape of /metrics: $(get metrics metrics.txt) s for $(grep -vc '^#' metrics.txt) series"

for nodes in "${sizes[@]}"; do
    wait "${loads[nodes]}"
    url=${urls[nodes]} expect_all_stored "nodes-$nodes" $((nodes == 12500 ? 3 : 0))
done
check "no reading was put off" jq -e '.live_put_off == 0' nodes-12500.json
at_most "the longest wait from a reading to its receipt, in seconds" "$(jq '.slowest_ms / 1000' nodes-12500.json)" 10
at_most "MiB at the peak, with pages and scrapes" "$(peak_mib_of "$server")" 1024
echo "  the database and its log: $(du --total --block-size=M nodes-12500.db* | tail -n 1 | cut -f1)"
