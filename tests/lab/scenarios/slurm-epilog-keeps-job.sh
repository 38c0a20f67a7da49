# shellcheck shell=bash
# shellcheck disable=SC2016,SC2154
# Jobs end while the server is down. The epilog drains no node, keeps only excerpts, and delivers them later.
# lab: slurm
# variants: epilog epilog-24.11
# deadline: 300

start_site
crash='seq -f "step %g went well" 200000; srun sh -c "kill -SEGV \$\$"'
stop_server() {
    kill "$server_pid"
    wait "$server_pid" || true
}
is_nothing_kept() {
    ! compgen -G "$TMPDIR/kept/*.json" >/dev/null
}
expect_delivered() {
    PATIENCE=90 expect "$2" "/jobs/$1" '.state == "failed" and .exit_code == 139'
    expect_diagnosis "$1" "with its output, which has since been deleted" 'any(.errors[]; .signal == 11)'
    holds "and it is kept no longer" eventually 30 is_nothing_kept
}

stop_server
job=$(submit --wrap "$crash")
await_state "$job" FAILED
holds "no node is drained" eventually 30 nodes_are_idle
prints "the epilog says what went wrong" "job $job.*refused" cat "$LAB_OUT/epilog.log"
prints "the job is kept where only root can read it" '^700 root$' stat --format '%a %U' "$TMPDIR/kept"
holds "little of its 4 MB of output is kept" test "$(cat "$TMPDIR"/kept/*.json | wc -c)" -lt 200000
rm "$work_dir/slurm-$job.out"
start_and_await_server
expect_delivered "$job" "the job arrives once the server is back"

stop_server
job=$(submit --wrap "$crash")
await_state "$job" FAILED
rm "$work_dir/slurm-$job.out"
# As a restart of the node would. The lab has process ids of its own.
mapfile -t waiting < <(pgrep --full 'fabricwatch epilog --wait')
kill "${waiting[@]}"
start_and_await_server
submit --wrap true >/dev/null
expect_delivered "$job" "with no process left to deliver it, the job arrives with the node's next one"
