# shellcheck shell=bash
# The Slurm commands of next steps are run as printed, and do what their text says.
# lab: slurm
# variants: log
# deadline: 180

# shellcheck disable=SC2119
start_slurm
printf '#!/bin/sh\ntrue\n' >"${work_dir:?}/JOB_SCRIPT"
# node_of COMMAND: where the job that the command submits runs.
node_of() {
    local said
    said=$(as_user bash -c "$1")
    await_state "${said##* }" COMPLETED
    squeue --noheader --states all --jobs "${said##* }" --format %N
    eventually 30 nodes_are_idle || true
}

bad=$(node_of 'sbatch JOB_SCRIPT')
holds "with no step, a second job gets the same node" test "$(node_of 'sbatch JOB_SCRIPT')" = "$bad"
gpu="$bad.lab:7:9 [0] enqueue.cc:1 NCCL WARN Cuda failure 'uncorrectable ECC error encountered'"
other=$(node_of "$(step_for "$gpu" sbatch)")
holds "the exclude line moves the job from $bad to $other" test "${other:-$bad}" != "$bad"

prints "the limit on locked memory is read inside a job" '^\S+ ([0-9]+|unlimited)$' as_user bash -c \
    "$(step_for 'n1:7:9 [0] misc/ibvwrap.cc:1 NCCL WARN Call to ibv_reg_mr failed with error Cannot allocate memory' srun)"

holds "the drain line is taken" bash -c "$(step_for "$gpu" scontrol)"
prints "the step for a lost host lists the drained node" "^fabricwatch .* $bad\$" \
    bash -c "$(step_for "srun: error: Node failure on $bad" sinfo)"

# sacct does not start without an accounting database, which the lab lacks, so its manual stands in for it.
for line in 'srun: error: n1: task 2: Out Of Memory' 'srun: error: n1: task 2: Killed' \
    'slurmstepd: error: *** JOB 7 ON n1 CANCELLED AT 2026-01-31T12:00:00 DUE TO TIME LIMIT ***'; do
    command=$(step_for "$line" sacct)
    IFS=, read -ra columns <<<"${command##* }"
    for column in "${columns[@]}"; do
        prints "sacct has the column $column" "^ +${column%\%*}( |\$)" man sacct
    done
done
