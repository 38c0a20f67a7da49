# shellcheck shell=bash
# On one core, diagnosing a 400 MB log takes at most 0.8 of the time that grep takes to search it, and under 64 MiB.

patterns='error polling|RETRY EXCEEDED|retry count exceeded|IBV_EVENT_|NCCL WARN|UCX +ERROR|Segmentation fault'
patterns+='|[Oo]ut of memory|exited on signal|CANCELLED AT'

# The first core that we may use.
core=$(awk '$1 == "Cpus_allowed_list:" { print $2 + 0 }' /proc/self/status)

for log in nccl_chatter job_output; do
    $log 400 | cat - "$BENCH_CASES/founding-remote-access-error/job.log" >job.log
    for _ in 1 2 3 4 5; do
        # grep is at its fastest in the C locale. Its output goes to a file: for /dev/null it stops at the first match.
        LC_ALL=C measure $log.grep taskset --cpu-list "$core" grep -E "$patterns" job.log
        measure $log taskset --cpu-list "$core" "$BENCH_BIN/fabricwatch" diagnose --json job.log
    done
    check "$log: grep finds the error at the end" grep 'error polling' $log.grep.out
    check "  diagnose finds it too, and none before it" jq -e '.verdict == "application" and .errors[0].line > 1000000' $log.out
    echo "  elapsed time: $(elapsed_seconds $log) s, and grep $(elapsed_seconds $log.grep) s"
    # On one core the two times are the same, but other work on that core adds only to the elapsed time.
    ours=$(cpu_seconds $log) theirs=$(cpu_seconds $log.grep)
    at_most "  CPU time over grep's, $ours s over $theirs s" "$(ratio "$ours" "$theirs")" 0.8
    at_most "  peak MiB" "$(peak_mib $log)" 64
done
