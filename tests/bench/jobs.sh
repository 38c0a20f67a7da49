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
