# shellcheck shell=bash disable=SC2154
# Polling 500 switches of 64 ports every 30 s takes under a quarter of a core. Lower SWITCHES or POLLS to try it quickly.

switches=${SWITCHES:-500} polls=${POLLS:-4}
python3 -B "$BENCH_PROJECT/tests/bench/switches.py" "$switches" >switches.txt &
wait_until 60 awk "END { exit NR != $switches }" switches.txt
start_server
FABRICWATCH_SNMP_COMMUNITY=bench "$BENCH_BIN/fabricwatch-agent" switches --server "$url" --state-dir state \
    --snmp-file switches.txt 2>poller.log &
poller=$!

all_links_are_ok() { get 'api/v1/links?health=ok&limit=1' links.json && jq --exit-status ".total == 64 * $switches" links.json; }
ticks() { awk '{ print $14 + $15 }' "/proc/$poller/stat"; }

sleep 35
wait_until 120 all_links_are_ok
before=$(ticks)
sleep $((30 * polls))
cores=$(awk -v ticks=$(($(ticks) - before)) -v whole=$((30 * polls * $(getconf CLK_TCK))) 'BEGIN { printf "%.3f\n", ticks / whole }')

check "every port is a link that is read" all_links_are_ok
check "traffic, pauses and light arrive" jq --exit-status \
    '.items[0] | .congestion.utilisation > 0 and .congestion.pause_frames_per_second > 0 and (.physical[1].module.rx_power.values | length) == 4' links.json
echo "  the poller's peak memory: $(awk '/VmHWM/ { printf "%.0f", $2 / 1024 }' "/proc/$poller/status") MiB"
at_most "the poller's share of a core" "$cores" 0.25
