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
