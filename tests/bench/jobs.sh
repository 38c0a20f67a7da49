# shellcheck shell=bash disable=SC2154
# What the benchmarks of reviews share.

# shellcheck source=tests/bench/load.sh
source "$BENCH_PROJECT/tests/bench/load.sh"

python3 -B "$BENCH_PROJECT/tests/bench/jobs.py" receive >receiver.url &
wait_until 10 test -s receiver.url

# start_paging_server NAME
start_paging_server() { start_server "$1" --webhook "$(cat receiver.url)"; }

# step STEP ARGUMENT...: runs a step of jobs.py against the server.
step() { SERVER=$url SERVER_PID=$server python3 -B "$BENCH_PROJECT/tests/bench/jobs.py" "$@" >figures.json; }

# figure NAME: one that the last step measured.
figure() { jq ".$1" figures.json; }

resident_mib_of() { awk '/^VmRSS/ { printf "%.0f\n", $2 / 1024 }' "/proc/$1/status"; }

# total PATH
total() { get "api/v1/$1" total.json >/dev/null && jq .total total.json; }

# rename_hosts GUIDS: 500 hosts of eight ports have a new name on each of 40 days, with the `same` GUIDs or `new` ones.
rename_hosts() {
    start_server
    step renamed_hosts 500 40 "$1"
    check "500 hosts are listed" test "$(total 'hosts?limit=1')" -eq 500
    check "so are their 4,000 links" test "$(total 'links?limit=1')" -eq 4000
    check "no link is unobserved" test "$(total 'links?health=unobserved&limit=1')" -eq 0
    at_most "MiB after 40 days, against $(figure after_8_days) after 8" "$(figure at_the_end)" $((3 * $(figure after_8_days) / 2))
    at_most "seconds to diagnose a job of 20 days ago" "$(get api/v1/jobs/7/diagnosis diagnosis.json)" 2
    check "  which blames its link" jq -e '.verdict == "fabric" and .suspects[0].ends[0].node == "cloud-20-1"' diagnosis.json
    at_most "seconds for that host's page" "$(get 'hosts/cloud-20-1?range=30d' host.html)" 2
    check "  which has its errors" grep -q 4,321 host.html
}
