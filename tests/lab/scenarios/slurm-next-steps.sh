# shellcheck shell=bash
# The Slurm commands of next steps are run as printed, and do what their text says.
# lab: slurm
# variants: log log-24.11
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

[[ -n $LAB_HAS_ACCOUNTING ]] || exit 0

job=$(submit --time 5 --mem 1 --wrap 'sleep 100')
await_state "$job" RUNNING
as_user scancel "$job"
await_state "$job" CANCELLED
ended="slurmstepd: error: *** JOB $job ON n1 CANCELLED AT 2026-01-31T12:00:00"
# shows REGEX LOG
shows() { bash -c "$(step_for "$2" sacct)" | grep -E "$1"; }
holds "the step for a cancelled job shows who did it" eventually 30 shows "CANCELLED by $(id -u "${lab_user:?}")" "$ended ***"
holds "the step for a time limit shows the limit" shows ' 00:05:00 ' "$ended DUE TO TIME LIMIT ***"
holds "the step for lack of memory shows the request" shows ' 1M ' \
    "slurmstepd: error: Detected 1 oom_kill event in StepId=$job.0. Some of the step tasks have been OOM Killed."
holds "the step for a killed task shows the job's node" shows ' node[1-4] ' \
    "srun: error: n1: task 2: Killed"$'\n'"$ended ***"
