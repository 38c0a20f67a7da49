# shellcheck shell=bash
# What every benchmark can call. It runs in an empty folder of its own.

cd "$BENCH_DIR" || exit
checks=0 failures=0

# measure NAME COMMAND...: keeps the command's output in NAME.out, and adds a line to NAME.runs.
measure() {
    local name=$1
    shift
    /usr/bin/time --append --output "$name.runs" --format '%U %S %M %e' "$@" >"$name.out"
}

median() { sort -g | awk '{ runs[NR] = $1 } END { print runs[int((NR + 1) / 2)] }'; }

# cpu_seconds NAME, elapsed_seconds NAME: the median of its runs.
cpu_seconds() { awk '{ print $1 + $2 }' "$1.runs" | median; }
elapsed_seconds() { awk '{ print $4 }' "$1.runs" | median; }

# peak_mib NAME: the most resident memory of any of its runs.
peak_mib() { awk '$3 > most { most = $3 } END { printf "%.1f\n", most / 1024 }' "$1.runs"; }

ratio() { awk -v a="$1" -v b="$2" 'BEGIN { printf "%.2f\n", a / b }'; }

# check TEXT COMMAND...
check() {
    checks=$((checks + 1))
    if "${@:2}" >/dev/null; then
        echo "  ok: $1"
    else
        echo "  FAILED: $1"
        failures=$((failures + 1))
    fi
}

# at_most TEXT VALUE LIMIT
at_most() { check "$1: $2 (limit $3)" awk -v value="$2" -v limit="$3" 'BEGIN { exit !(value > 0 && value <= limit) }'; }

conclude() { ((checks > 0 && failures == 0)); }

# Whatever a benchmark leaves in the background ends with it.
clean_up() {
    local running
    mapfile -t running < <(jobs -p)
    ((${#running[@]} == 0)) || kill "${running[@]}" 2>/dev/null || true
    wait || true
}
trap clean_up EXIT

# wait_until SECONDS COMMAND...
wait_until() {
    local deadline=$((SECONDS + $1))
    until "${@:2}" >/dev/null 2>&1; do
        ((SECONDS < deadline)) || { echo "  not within $1 s: ${*:2}" >&2 && return 1; }
        sleep 0.1
    done
}

# address_in LOG: the URL on which a program of ours says that it listens.
address_in() {
    wait_until 120 grep -q 'listening on' "$1"
    grep 'listening on' "$1" | grep -o -m 1 'http://127[0-9.:]*'
}

# start_server [NAME [FLAG...]]: sets `server` to its process id and `url` to its address. Its database is NAME.db.
# shellcheck disable=SC2120
start_server() {
    local name=${1:-bench}
    export FABRICWATCH_ADMIN_TOKEN=bench-admin-token FABRICWATCH_TOKEN=bench-admin-token
    FABRICWATCH_DATABASE=sqlite://$PWD/$name.db "$BENCH_BIN/fabricwatch" serve --listen 127.0.0.1:0 "${@:2}" >"$name.log" 2>&1 &
    # shellcheck disable=SC2034
    server=$!
    url=$(address_in "$name.log")
}

# get PATH FILE: asks that server, and prints the seconds that it took.
get() {
    curl --silent --show-error --fail --noproxy '*' --max-time 300 --write-out '%{time_total}\n' --output "$2" \
        --header "Authorization: Bearer $FABRICWATCH_TOKEN" "$url/$1"
}

# job_output MEGABYTES: what healthy solvers and training jobs print, the same on every run.
job_output() {
    awk 'BEGIN {
        srand(1)
        while (bytes < 4000000) {
            step++; rank = int(rand() * 512); kind = step % 8
            if (kind == 0) line = sprintf("[rank%d]: epoch %d | step %d | loss %.4f | lr %.2e | %.1f tokens/s | grad norm %.3f", rank, step / 9000, step, rand() * 3, rand() / 1000, rand() * 9e4, rand())
            if (kind == 1) line = sprintf("GAMG:  Solving for p, Initial residual = %.6e, Final residual = %.6e, No Iterations %d", rand(), rand() / 1e6, rand() * 40)
            if (kind == 2) line = sprintf("time step continuity errors : sum local = %.5e, global = %.5e, cumulative = %.5e", rand() / 1e8, rand() / 1e9, rand() / 1e7)
            if (kind == 3) line = sprintf("%10d %14.6f %14.6f %14.6f %14.6f %14.6f", step, rand() * 300, -rand() * 9e4, rand() * 900, -rand() * 8e4, rand() * 50)
            if (kind == 4) line = sprintf("2026-03-01 09:%02d:%02d,%03d INFO [worker %d] wrote checkpoint shard /scratch/run7/step_%d/part-%05d.pt", step / 60 % 60, step % 60, rand() * 999, rank, step, rank)
            if (kind == 5) line = sprintf("gpu%03d:%d:%d [%d] NCCL INFO AllReduce: opCount %x sendbuff 0x7f%08x count %d datatype 7 op 0 root 0 [nranks=512]", rank / 8, 4000 + rank, 4100 + rank, rank % 8, step, rand() * 2e9, rand() * 1e6)
            if (kind == 6) line = sprintf("Timing for main: time 2026-03-01_%02d:%02d:00 on domain %3d: %10.5f elapsed seconds", step / 60 % 24, step % 60, 1 + step % 3, rand() * 4)
            if (kind == 7) line = sprintf("%d: process %d finished its exchange with the remote neighbours; memory in use %d MB, local work queue %d", rank, rank, rand() * 9000, rand() * 64)
            print line; bytes += length(line) + 1
        }
    }' >block.log
    for ((block = 0; block < $1 / 4; block++)); do cat block.log; done
}

# nccl_chatter MEGABYTES: a healthy job of 512 ranks with NCCL_DEBUG=TRACE and NCCL_DEBUG_SUBSYS=ALL, the same on every run.
# Of each 16 lines, 6 announce collectives, 6 set up communicators, and 4 are traces of the network.
nccl_chatter() {
    awk 'function pointer() { return sprintf("0x7f%05x%05x", rand() * 1e6, rand() * 1e6) }
    function info(text) { return sprintf("%s NCCL INFO %s", origin, text) }
    function trace(where, text) { return sprintf("%s %f %s NCCL TRACE %s", origin, step * 0.37, where, text) }
    BEGIN {
        srand(1)
        split("AllReduce AllGather ReduceScatter Broadcast", names)
        while (bytes < 4000000) {
            step++; rank = int(rand() * 512); gpu = rank % 8; kind = step % 16; name = names[1 + int(rand() * 4)]
            channel = int(rand() * 16); peer = (rank + 8) % 512; turn = int(step / 16) % 4
            origin = sprintf("gpu%03d:%d:%d [%d]", rank / 8, 4000 + rank, 4100 + rank, gpu)
            if (kind < 4) line = info(sprintf("%s: opCount %x sendbuff %s recvbuff %s count %d datatype 9 op 0 root 0 comm %s [nranks=512] stream %s", name, step, pointer(), pointer(), rand() * 1e8, pointer(), pointer()))
            if (kind == 4) line = info(sprintf("%s: %d Bytes -> Algo RING proto SIMPLE channel{Lo..Hi}={0..15}", name, rand() * 1e9))
            if (kind == 5) line = trace("topoGetAlgoInfo:1790", sprintf("%d Bytes -> Algo 1 proto 2 time %f", rand() * 1e9, rand() * 9e3))
            if (kind == 6) line = info(sprintf("Channel %02d/0 : %d[%d] -> %d[%d] [send] via NET/IB/%d/GDRDMA", channel, rank, gpu, peer, gpu, gpu))
            if (kind == 7) line = info(sprintf("Channel %02d/0 : %d[%d] -> %d[%d] [receive] via NET/IB/%d/GDRDMA", channel, peer, gpu, rank, gpu, gpu))
            if (kind == 8) line = info(sprintf("Channel %02d/0 : %d[%d] -> %d[%d] via P2P/CUMEM", channel, rank, gpu, rank + 1, (gpu + 1) % 8))
            if (kind == 9) line = info(sprintf("Ring %02d : %d -> %d -> %d", channel, peer, rank, rank + 1))
            if (kind == 10) line = info(sprintf("New proxy send connection %d from local rank %d, transport 2", rand() * 99, gpu))
            if (kind == 11 && turn == 0) line = info(sprintf("NET/IB : Using [0]mlx5_0:1/IB [1]mlx5_1:1/IB [2]mlx5_2:1/IB [3]mlx5_3:1/IB [RO]; OOB ib0:10.0.0.%d<0>", rank / 8))
            if (kind == 11 && turn == 1) line = info(sprintf("ncclCommInitRank comm %s rank %d nranks 512 cudaDev %d nvmlDev %d busId %d8000 commId %s - Init COMPLETE", pointer(), rank, gpu, gpu, gpu + 1, pointer()))
            if (kind == 11 && turn == 2) line = info("Connected all rings, use ring PXN 0 GDR 1")
            if (kind == 11 && turn == 3) line = info(sprintf("proxyProgressAsync opId=%s op.type=4 op.reqBuff=%s op.respSize=21040 done", pointer(), pointer()))
            if (kind == 12) line = trace("sendProxyProgress:1226", sprintf("sendProxy [%d/%d/16] Isend posted, req %s, buff %s, size 524288, proto 2, myRank %d, channelId %d, mhandle %s", step, gpu, pointer(), pointer(), rank, channel, pointer()))
            if (kind == 13) line = trace("sendProxyProgress:1251", sprintf("sendProxy [%d/%d/16] request %s done", step, gpu, pointer()))
            if (kind == 14) line = trace("recvProxyProgress:1390", sprintf("recvProxy [%d/%d/16] Irecv posted, buff %s, size 524288, myRank %d, channelId %d, mhandle %s", step, gpu, pointer(), rank, channel, pointer()))
            if (kind == 15) line = trace("ncclIbTest:2463", sprintf("Got completion from peer 10.0.0.%d<%d> with status=0 opcode=1 len=524288 wr_id=%d r=%s type=1 events={1,0,0,0}, devIndex=0", peer / 8, 40000 + peer, step % 256, pointer()))
            print line; bytes += length(line) + 1
        }
    }' >block.log
    for ((block = 0; block < $1 / 4; block++)); do cat block.log; done
}
