# shellcheck shell=bash
# Processes hold a device and end in each manner, and the agent of that device alone reports them.
# lab: kernel
# variants: 6.1 6.12
# deadline: 600

start_cluster 2
chmod a+rw /dev/infiniband/*
device_file=/dev/infiniband/$(basename "$(dirname "$(grep -lx rxe1 /sys/class/infiniband_verbs/*/ibdev)")")

# expect_process JOB CLAIM JQ_CONDITION
expect_process() {
    expect "$2" "/processes?job=$1" ".total == 1 and (.items[0] | .host == \"node1\" and $3)"
}

expect "both sources work, with nothing left out" /hosts \
    '[.items[].sources[] | select(.name | IN("processes", "kernel_log")) | [.state, .reason]] | unique == [["working", null]]'

SLURM_JOB_ID=1 SLURM_STEP_ID=2 SLURM_PROCID=0 TORCHELASTIC_RUN_ID=none RANK=3 prlimit --memlock=$((32 << 20)) \
    setpriv --reuid nobody pin rxe1 4 >"$LAB_OUT/holder.log" 2>&1 &
holder=$!
expect_process 1 "a holder has its job, rank, user, program, limit and pinned memory, and its fork is left out" \
    ".pid == $holder and .state == \"running\" and .step == \"2\" and .rank == 3 and .user == \"nobody\"
    and .program == \"pin\" and .memlock_limit == $((32 << 20)) and .pinned_bytes >= $((4 << 20))"
before=$(date --utc +%FT%T.%3NZ --date '-0.1 seconds')
kill -KILL "$holder"
wait "$holder" || true
after=$(date --utc +%FT%T.%3NZ --date '+0.5 seconds')
expect_process 1 "its kill is timed far closer than an interval" \
    ".exit.signal == 9 and .exit.after >= \"$before\" and .exit.by <= \"$after\" and (.exit.out_of_memory | not)"

SLURM_JOB_ID=2 bash -c 'exec 3<"$0" 3<&-; sleep 0.3; exit 7' "$device_file" || true
expect_process 2 "one that lives for 0.3 s is seen, with its exit code" '.exit.code == 7'

mount -t cgroup2 cgroup /sys/fs/cgroup
echo +memory >/sys/fs/cgroup/cgroup.subtree_control
mkdir -p /sys/fs/cgroup/slurm/job_3/step_0
echo 40M >/sys/fs/cgroup/slurm/memory.max
before=$(date --utc +%FT%T.%3NZ)
bash -c 'echo $$ >/sys/fs/cgroup/slurm/job_3/step_0/cgroup.procs; exec 3<"$0"; exec tail /dev/zero' "$device_file" || true
after=$(date --utc +%FT%T.%3NZ --date '+0.5 seconds')
expect_process 3 "an OOM kill is distinguished from another kill, and the cgroup gives the job" '.exit.out_of_memory and .step == "0"'
expect "the kernel's line has its time" '/kernel-log?host=node1' \
    "any(.items[]; (.text | test(\"Killed process\")) and .time >= \"$before\" and .time <= \"$after\")"

# shellcheck disable=SC2154 # lib/product.sh sets both.
FABRICWATCH_TOKEN=$agent_token setpriv --reuid nobody --clear-groups --regid nogroup "$LAB_BIN/fabricwatch-agent" \
    --server "$server_url" --hostname plain --state-dir /dev/shm/plain --interval 2s >"$LAB_OUT/agent-plain.log" 2>&1 &
plain_agent=$!
expect "without privilege, each source says what it lacks" '/hosts?host=plain' \
    '[.items[].sources[] | select(.name | IN("processes", "kernel_log")) | .reason | strings | select(test("CAP_SYS"))] | length == 2'
kill "$plain_agent"

mpi_options+=(-x SLURM_PROCID=0)
run_mpi_job 4 ping_pong segfault
expect "MPI's ranks are on their hosts, and the one that crashed died first" '/processes?job=4' \
    '.items | sort_by(.exit.after) | map([.host, .rank, .state]) == [["node2", 1, "exited"], ["node1", 0, "exited"]]
    and .[0].exit.signal == 11'
api GET /processes >"$LAB_OUT/processes.json"
