# shellcheck shell=bash
# shellcheck disable=SC2016
# Jobs end in each of the usual ways, and each has its name, exit code, state, output and verdict.
# lab: slurm
# variants: agent epilog agent-24.11 epilog-24.11
# deadline: 400

start_site
# expect_job ID NAME STATE EXIT_CODE VERDICT [JQ_CONDITION_OF_DIAGNOSIS]
expect_job() {
    PATIENCE=90 expect "$2 ($1) is $3, with the exit code $4" "/jobs/$1" ".name == \"$2\" and .state == \"$3\" and .exit_code == $4"
    expect_diagnosis "$1" "its output was read, and its verdict is $5" \
        "(.verdict | test(\"^($5)$\")) and all(.missing[]; test(\"output.*(not read|uploaded)\") | not) and (${6:-true})"
}

# It comes first, since Slurm holds it back for two minutes if one of its nodes is busy as it starts.
# shellcheck disable=SC2154
printf '%s\n' '#!/bin/sh' 'srun sleep 7 : sh -c "sleep 7; kill -SEGV \$\$"' >"$work_dir/het.sh"
het=$(submit --job-name het --nodelist node1 : --job-name het --nodes 2 --nodelist 'node[3-4]' het.sh)
await_state "$het" $'RUNNING\nRUNNING'
ok=$(submit --job-name ok --wrap 'srun sleep 2')
exit3=$(submit --job-name exit3 --wrap 'sleep 2; exit 3')
segv=$(submit --job-name segv --nodes 2 --output %x-%N-%j.out --wrap 'srun sh -c "[ \$SLURM_PROCID = 0 ] || kill -SEGV \$\$"')
killed=$(submit --job-name killed --wrap 'sleep 2; kill -KILL $$')
# The last task has the array's own id, and ends while its sibling is listed too.
array=$(submit --job-name array --array 0-1 --wrap 'sleep 2; exit $SLURM_ARRAY_TASK_ID')
python=$(submit --job-name python --wrap 'echo "assert 1 == 2, \"shapes differ\"" >train.py; python3 train.py')
cancelled=$(submit --job-name cancelled --wrap 'touch begun; srun sleep 300')
eventually 60 test -e "$work_dir/begun" || fail "the job that is to be cancelled starts"
as_user scancel "$cancelled"
late=$(submit --job-name late --time 5 --wrap 'sleep 300')
await_state "$late" RUNNING
# Slurm looks at time limits every 30 s.
scontrol update "JobId=$late" EndTime=now+2
excluding=$(submit --job-name excluding --nodes 3 --exclude node1 --wrap 'echo $SLURM_JOB_NODELIST')

expect_job "$ok" ok completed 0 no_fault_found
expect_job "$segv" segv failed 139 application 'any(.errors[]; .rank == 1 and .signal == 11)'
expect_job "${array}_0" array completed 0 no_fault_found
expect_job "$het" het failed 139 application 'any(.errors[]; .host == "node3" or .host == "node4")'
expect "the heterogeneous job is one job, on all its components' hosts" /jobs \
    '[.items[] | select(.name == "het") | .nodes] == ["node[1,3-4]"]'
[[ $LAB_VARIANT != agent ]] || expect "and its step is one step" "/jobs/$het" '[.steps[].nodes] == ["node[1,3-4]"]'
expect_job "$excluding" excluding completed 0 no_fault_found
expect "it has the hosts that were left" "/jobs/$excluding" '.nodes == "node[2-4]"'
PATIENCE=90 expect "a job that ran out of time is known as such" "/jobs/$late" '.state == "timeout"'
expect "a cancelled job is known as such" "/jobs/$cancelled" '.state == "cancelled" and .exit_code != 0'
expect_job "$exit3" exit3 failed 3 'inconclusive|application'
expect_job "$killed" killed failed 137 inconclusive
expect_job "${array}_1" array failed 1 'inconclusive|application'
expect_job "$python" python failed 1 application 'tostring | contains("shapes differ")'
expect_diagnosis "$cancelled" "the cancelled job neither succeeded nor blames a host" \
    '(.summary | test("cancelled") and (test("succeeded|Host ") | not)) and all(.suspects[]; .kind != "host")'
expect "nothing else is listed" /jobs '.total == 11'
