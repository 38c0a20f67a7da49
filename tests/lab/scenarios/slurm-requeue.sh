# shellcheck shell=bash
# A job loses a task, is requeued, and then succeeds. Its second run truncates the file that the first wrote.
# lab: slurm
# variants: agent epilog agent-24.11 epilog-24.11
# deadline: 240

start_site
# shellcheck disable=SC2016
job=$(submit --nodes 2 --wrap 'echo starting; [ -z "$SLURM_RESTART_COUNT" ] || exit 0
    srun sh -c "kill -SEGV \$\$"; touch crashed; sleep 100')
# shellcheck disable=SC2154
eventually 60 test -e "$work_dir/crashed" || fail "the job's tasks crash"
[[ $LAB_VARIANT != agent ]] || expect_diagnosis "$job" "the crash shows while the job runs" '.verdict == "application"'
scontrol requeue "$job"
await_state "$job" PENDING
# Slurm would hold it back for two minutes.
sleep 2
scontrol update "JobId=$job" StartTime=now
await_state "$job" COMPLETED

expect "the second run is the second attempt" "/jobs/$job" '.attempt == 2 and .exit_code == 0'
expect "the first has ended as requeued" "/jobs/$job?attempt=1" '.state == "requeued" and .ended != null'
expect "the first keeps its crash" "/jobs/$job/diagnosis?attempt=1" '.verdict == "application"'
expect_diagnosis "$job" "the second's output was read, and has no error" \
    '.verdict == "no_fault_found" and .errors == [] and all(.missing[]; contains("output") | not)'
