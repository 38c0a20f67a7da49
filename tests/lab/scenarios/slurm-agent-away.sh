# shellcheck shell=bash
# shellcheck disable=SC2016,SC2154
# Jobs end while the agent is away, and Slurm's controller forgets them. Accounting does not.
# lab: slurm
# variants: agent-24.11
# deadline: 400

start_site MinJobAge=2
agent_pid=$!
seen=$(submit --job-name seen --wrap 'until [ -e go ]; do sleep 1; done; exit 3')
expect "a job is seen to run" "/jobs/$seen" '.ended == null'
kill -KILL "$agent_pid"
touch "$work_dir/go"
unseen=$(submit --job-name unseen --array 4 --output %x-%A_%a.log --wrap 'srun sh -c "kill -SEGV \$\$"; exit 5')
printf '%s\n' '#!/bin/sh' 'exit 6' >"$work_dir/het.sh"
het=$(submit --job-name het --nodelist node1 : --nodelist node4 het.sh)

is_queue_empty() {
    [[ -z $(squeue --noheader --states all) ]]
}
holds "the controller forgets them all" eventually 200 is_queue_empty
ended=$(SLURM_TIME_FORMAT=%s sacct --allocations --noheader --parsable2 --jobs "$seen" --format End)
start_agent head --slurm

expect "the job that was running has its real end" "/jobs/$seen" \
    ".state == \"failed\" and .exit_code == 3 and (.ended | sub(\"[.]000\"; \"\") | fromdate) == $ended"
expect "a job that the agent never saw is there" "/jobs/${unseen}_4" \
    '.name == "unseen" and .user == "nobody" and .state == "failed" and .exit_code == 5'
expect_diagnosis "$unseen" "with its output" '.verdict == "application" and any(.errors[]; .signal == 11)'
expect "a heterogeneous job is one job" "/jobs/$het" '.nodes == "node[1,4]" and .exit_code == 6'
expect "nothing else is listed" /jobs '.total == 3'
