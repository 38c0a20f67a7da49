# shellcheck shell=bash
# A job whose task crashes, and an array, appear with no help from their user.
# lab: slurm
# variants: agent epilog agent-24.11 epilog-24.11
# deadline: 240

start_site
# shellcheck disable=SC2016
job=$(submit --nodes 2 --nodelist 'node[2-3]' --job-name 'wave | 2' --output '%x-%j.out' \
    --wrap 'srun --job-name solve sh -c "sleep 7; [ \$SLURM_PROCID = 0 ] || kill -SEGV \$\$"')
await_state "$job" FAILED
ended=$(SLURM_TIME_FORMAT=%s squeue --noheader --states all --jobs "$job" --format %e)

expect "the job is listed with its nodes and a verdict" /jobs \
    "any(.items[]; .id == \"$job\" and .cluster == \"lab\" and .name == \"wave | 2\" and .user == \"nobody\"
        and .nodes == \"node[2-3]\" and .exit_code == 139 and .verdict == \"application\")"
expect_diagnosis "$job" "its log names the task that crashed" \
    'any(.errors[]; .host == "node3" and .rank == 1 and .signal == 11)'
took=$((EPOCHSECONDS - ended))
((took <= 10)) || fail "all that is there within 10 s of its end" "it took $took s"
echo "ok: all that is there $took s after its end"

# shellcheck disable=SC2016
array=$(submit --array 0-1 --wrap 'srun sh -c "sleep 7; [ \$SLURM_ARRAY_TASK_ID = 1 ] || kill -SEGV \$\$"')
expect "of an array, one task fails and the other does not" /jobs \
    "[.items[] | select(.id != \"$job\") | [.exit_code, .verdict]] | sort == [[0, \"no_fault_found\"], [139, \"application\"]]"
expect "the job has Slurm's state" "/jobs/$job" '.state == "failed"'
[[ $LAB_VARIANT == agent ]] || exit 0

expect "the job has Slurm's state and its step" "/jobs/$job" \
    '.state == "failed" and (.steps | length == 1 and all(.name == "solve" and .nodes == "node[2-3]" and .ended != null))'
expect "an array task is found by its other name" "/jobs/${array}_0" '.exit_code == 139 and (.steps | length == 1)'
