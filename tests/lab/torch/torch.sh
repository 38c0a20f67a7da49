# shellcheck shell=bash
# Real torchrun jobs on Gloo, in the Slurm lab.

# shellcheck source=tests/lab/slurm/slurm.sh
source "$LAB_ROOT/slurm/slurm.sh"

# The jobs' user may not be able to reach the checkout, so PyTorch and the program are put where it can.
install_torch() {
    mkdir "$TMPDIR/torch"
    mount --bind "$LAB_ROOT/../../.tools/torch/" "$TMPDIR/torch"
    install -m 644 "$LAB_ROOT/torch/train.py" "$work_dir"
}

# submit_training FAULT RANK: two ranks on each of two nodes, which leave their dumps under the working folder. Prints
# the job's id.
submit_training() {
    local launch="$TMPDIR/torch/bin/python -m torch.distributed.run --nnodes 2 --nproc-per-node 2 --node-rank \$SLURM_NODEID"
    launch+=" --master-addr 127.0.0.1 --master-port \$((29500 + SLURM_JOB_ID)) train.py $1 $2 runs/$1"
    submit --nodes 2 --job-name "$1" --export "ALL,OMP_NUM_THREADS=1,GLOO_SOCKET_IFNAME=lo,HOME=$work_dir,TMPDIR=$work_dir" \
        --wrap "srun --kill-on-bad-exit=0 sh -c '$launch'"
}
