# shellcheck shell=bash disable=SC2154
# On 8 busy ports the agent takes at most 0.3 of the CPU and 0.5 of the memory of node_exporter's InfiniBand collector.
# With every source on, among 500 processes, it takes at most 0.7 of that CPU.

# shellcheck source=tests/bench/node.sh
source "$BENCH_PROJECT/tests/bench/node.sh"
# Long enough for three surveys of the ports' attributes.
interval=${BENCH_INTERVAL:-5} readings=72 warm_up=6
declare -A pids urls

# start_agent NAME FLAG...: it reports to a server of its own.
start_agent() {
    start_server "$1"
    urls[$1]=$url
    "$BENCH_AGENT" --server "$url" --hostname "$1" --state-dir "$1.state" --interval "${interval}s" \
        --no-probe "${@:2}" 2>"$1.agent.log" &
    pids[$1]=$!
}

# start_exporter NAME PORT CURL_FLAG...: it is scraped over one connection, as by Prometheus.
start_exporter() {
    local curl=(curl --silent --show-error --fail --noproxy '*')
    prometheus-node-exporter --web.listen-address "127.0.0.1:$2" --web.disable-exporter-metrics \
        --collector.disable-defaults --collector.infiniband --path.sysfs "$PWD/sys" 2>"$1.log" &
    pids[$1]=$!
    wait_until 60 "${curl[@]}" "http://127.0.0.1:$2/"
    "${curl[@]}" "${@:3}" --no-buffer --rate $((3600 / interval))/h "http://127.0.0.1:$2/metrics?[1-1000]" >"$1.scrapes" &
}

# note_cpu SUFFIX: in nanoseconds, with the threads that have ended, which /proc gives only in steps of 10 ms.
note_cpu() {
    local name
    for name in "${!pids[@]}"; do echo "$name.$1 ${pids[$name]}"; done | python3 -c '
import ctypes, sys, time
for file, pid in map(str.split, sys.stdin):
    clock = ctypes.c_int()
    assert ctypes.CDLL(None).clock_getcpuclockid(int(pid), ctypes.byref(clock)) == 0
    print(time.clock_gettime_ns(clock.value), file=open(file, "w"))'
}

milliseconds() { ratio $(($(<"$1.after") - $(<"$1.before"))) $((readings * 1000000)); }
mib() { awk -v field="$2:" '$1 == field { printf "%.1f\n", $2 / 1024 }' "/proc/${pids[$1]}/status"; }

has_last_reading() {
    get api/v1/ports ports.json
    jq -e --argjson sent "$(<sys/class/infiniband/mlx5_7/ports/1/counters/port_xmit_data)" \
        '.total == 8 and all(.items[].counters; length == 46 and .port_xmit_data == $sent)' ports.json
}

make_adapters
make_job
keep_busy "$(ratio "$interval" 2)" &
mover=$!
mkdir nothing
start_agent counters --sysfs sys --procfs nothing --dev nothing
start_agent everything --sysfs busy/sys --procfs busy/proc --dev busy/dev --watch "$PWD/busy/slurm-%j.out"
start_exporter gzip 19391 --compressed
start_exporter plain 19392

sleep $((warm_up * interval))
note_cpu before
sleep $((readings * interval))
note_cpu after

for name in counters everything gzip plain; do
    echo "  $name: $(milliseconds $name) ms a reading; $(mib $name VmHWM) MiB at the peak; $(mib $name RssAnon) MiB anonymous"
done
for name in gzip plain; do
    at_most "CPU over node_exporter's ($name)" "$(ratio "$(milliseconds counters)" "$(milliseconds $name)")" 0.3
    at_most "  with every source on" "$(ratio "$(milliseconds everything)" "$(milliseconds $name)")" 0.7
    at_most "memory over node_exporter's ($name)" "$(ratio "$(mib counters VmHWM)" "$(mib $name VmHWM)")" 0.5
    check "its collector never failed" test "$(grep -c '^node_scrape_collector_success.* 0$' $name.scrapes)" = 0
    totals=$(grep '^node_infiniband_port_data_transmitted_bytes_total' $name.scrapes | sort -u | wc -l)
    check "it saw each port's traffic move at each scrape" test "$totals" -ge $((8 * readings))
done

touch stop
wait $mover
for name in counters everything; do
    url=${urls[$name]}
    check "$name: the server has the last reading of 46 counters on 8 ports" wait_until $((10 * interval)) has_last_reading
    get metrics metrics.txt >/dev/null
    stored=$(awk '$1 == "fabricwatch_batches_total{result=\"stored\"}" { print $2 }' metrics.txt)
    check "$name: the server stored $stored batches" test "$stored" -ge $((warm_up + readings))
done
get api/v1/hosts hosts.json >/dev/null
jq -r '.items[0].sources[] | "  everything: \(.name) is \(.state)\(if .reason then ": \(.reason)" else "" end)"' hosts.json
check "everything: four sources work" jq -e \
    '["counters", "processes", "kernel_log", "watch"] - [.items[0].sources[] | select(.state == "working").name] == []' hosts.json
get api/v1/processes processes.json >/dev/null
check "everything: the server knows the 8 ranks" jq -e '.total == 8' processes.json
