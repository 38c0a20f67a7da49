# shellcheck shell=bash disable=SC2154
# Every agent returns at once with an hour's backlog. Nothing is lost or doubled, and live alerts get through meanwhile.
# A short outage follows, which leaves each one reading.

# shellcheck source=tests/bench/load.sh
source "$BENCH_PROJECT/tests/bench/load.sh"
nodes=${BENCH_NODES:-1000}
start_webhook >webhook.url
start_server bench --webhook "$(cat webhook.url)"
began=$SECONDS
start_load backlog --nodes "$nodes" --backlog 1h --for 20s

for host in load11 load22 load33; do
    sleep 5
    at_most "seconds from a burst on $host to its alert" "$(seconds_to_alert $host)" 5
done
check "the backlog was still coming in" kill -0 "$load"
wait "$load"
echo "  $nodes agents caught up in $((SECONDS - began)) s, for $(cpu_so_far "$server") s of the server's CPU"
at_most "MiB at the peak" "$(peak_mib_of "$server")" 1024
expect_all_stored backlog 3
check "no live reading was put off" jq -e '.live_put_off == 0' backlog.json
check "the server counts the $(jq .backlog_put_off backlog.json) parcels that it put off" \
    jq -e ".backlog_put_off == $(metric 'uploads_put_off_total{kind="backlog"}')" backlog.json

start_server short
began=$SECONDS
start_load short --nodes "$nodes" --backlog 20s --for 0s
wait "$load"
expect_all_stored short
# The simulated agents start over one interval.
at_most "seconds to catch up after a short outage" $((SECONDS - began)) $((20 + nodes / 100))
