# shellcheck shell=bash disable=SC2154
# A failed job of 10,000 hosts with an error from every rank is viewed in 0.3 s, and its viewers hold up no alert.

# shellcheck source=tests/bench/jobs.sh
source "$BENCH_PROJECT/tests/bench/jobs.sh"
start_paging_server bench
step large_job 10000
echo "  seconds from its report to its stored verdict: $(figure reviewed)"

for path in /api/v1/jobs/7/diagnosis /jobs/7; do
    # A view is shared for ten seconds.
    sleep 11
    step views $path
    at_most "seconds for a first view of $path, with $(figure cpu) s of CPU" "$(figure alone)" 0.3
    at_most "  and for the next ones" "$(figure next)" 0.3
done
get api/v1/jobs/7/diagnosis diagnosis.json >/dev/null
check "the cable is the first suspect" jq -e '.verdict == "fabric" and any(.suspects[0].ends[]; .node == "n2")' diagnosis.json

# The job's second review comes a minute after its end, and takes its memory with or without viewers.
sleep 45
before=$(resident_mib_of "$server")
# This resets the peak.
echo 5 >"/proc/$server/clear_refs"
step crowd 30 '' /jobs/7 /api/v1/jobs/7/diagnosis
at_most "MiB that 30 viewers add to $before in $(figure views) views, with 1 added" $(($(peak_mib_of "$server") - before + 1)) 100

# The burst is new evidence, so the job is diagnosed afresh.
step crowd 30 other /jobs/7 /api/v1/jobs/7/diagnosis
at_most "seconds until an alert, during $(figure views) views of which the slowest took $(figure slowest) s" "$(figure alert)" 2
echo "  MiB at the peak: $(peak_mib_of "$server")"
