# shellcheck shell=bash
# Memory does not grow with a log's size, the number of its errors, or the length of a line. A million errors take 4 s.

diagnose() { measure "$1" "$BENCH_BIN/fabricwatch" diagnose --json; }
then_failure() { cat - "$BENCH_CASES/founding-remote-access-error/job.log"; }

# errors COUNT: each between another pair of hosts, which is the most that there is to remember.
errors() {
    awk -v count="$1" 'BEGIN {
        for (n = 0; n < count; n++)
            printf "[[1,1],%d][btl_openib_component.c:3492:handle_wc] from n%d to: n%d error polling LP CQ with status " \
                "RETRY EXCEEDED ERROR status number 12 for wr_id 1 opcode 0  vendor error 129 qp_idx 0\n", n, n, n + 1
    }'
}

# stays_flat NAME BASE TEXT
stays_flat() {
    at_most "peak MiB $3, in $(cpu_seconds "$1") s of CPU" "$(peak_mib "$1")" 64
    at_most "  over the $(peak_mib "$2") MiB of $2" "$(ratio "$(peak_mib "$1")" "$(peak_mib "$2")")" 1.25
}

job_output 400 | then_failure | diagnose 400-MB
job_output 4000 | then_failure | diagnose 4-GB
stays_flat 4-GB 400-MB "for 4 GB"

{ job_output 400 | tr '\n' ' ' && echo; } | then_failure | diagnose one-line
stays_flat one-line 400-MB "for one line of 400 MB"
check "the error at the end of each is found" jq -es 'map(.verdict) == [range(3) | "application"]' {400-MB,4-GB,one-line}.out

errors 200000 | diagnose 200000-errors
errors 1000000 | diagnose million
stays_flat million 200000-errors "for a million errors"
check "each is kept or counted" jq -e '(.errors | length) + .errors_omitted == 1000000' million.out
at_most "seconds of CPU for a million errors" "$(cpu_seconds million)" 4
