# shellcheck shell=bash disable=SC2154
# What the benchmarks of a server under `fabricwatch-sim load` share. Each function asks the server at `url`.

LAB_OUT=$PWD TMPDIR=$PWD
# shellcheck source=tests/lab/lib/webhook.sh
source "$BENCH_PROJECT/tests/lab/lib/webhook.sh"

# A checkpoint comes every five minutes, and must be among what is measured.
# shellcheck disable=SC2034
measured=${BENCH_SECONDS:-300} warm_up=30

# start_load NAME FLAG...: sets `load` to its process id. What it sent ends up in NAME.json.
start_load() {
    "$BENCH_BIN/fabricwatch-sim" load --server "$url" "${@:2}" >"$1.json" &
    # shellcheck disable=SC2034
    load=$!
}

# cpu_so_far PID...: seconds, with those of children that have ended.
cpu_so_far() {
    local pid
    for pid; do sed 's/.*) //' "/proc/$pid/stat"; done |
        awk -v tick="$(getconf CLK_TCK)" '{ ticks += $12 + $13 + $14 + $15 } END { print ticks / tick }'
}

# percent_of_a_core BEFORE AFTER
percent_of_a_core() { awk -v a="$1" -v b="$2" -v time="$measured" 'BEGIN { printf "%.2f\n", 100 * (b - a) / time }'; }

peak_mib_of() { awk '/^VmHWM/ { printf "%.0f\n", $2 / 1024 }' "/proc/$1/status"; }

# metric SERIES
metric() {
    get metrics metrics.txt >/dev/null
    awk -v series="fabricwatch_$1" '$1 == series { print $2; exit }' metrics.txt
}

# expect_all_stored NAME: the server holds just what that load had receipts for.
expect_all_stored() {
    local batches changes
    batches=$(jq .batches "$1.json") changes=$(jq .error_changes "$1.json")
    check "$1: $batches batches were sent, and as many stored" \
        test "$(metric 'batches_total{result="stored"}')" -eq $((batches + ${2:-0}))
    get 'api/v1/changes?limit=1' changes.json >/dev/null
    check "$1: $changes changes of error counters were sent, and as many stored" jq -e ".total == $changes" changes.json
}

# seconds_to_alert HOST: that host raises a burst of QP errors, in one batch, and a webhook hears of it.
seconds_to_alert() {
    local began=$EPOCHREALTIME now
    now=$(date -u +%FT%T.%3NZ)
    jq -n --arg host "$1" --arg now "$now" '{version: 1, stream: "burst", $host, simulated: true, sent: $now,
        batches: [{seq: 1, time: $now, events: [{time: $now, device: "mlx5_0", kind: 1, count: 50}]}]}' |
        curl --silent --show-error --fail --noproxy '*' --max-time 60 --output /dev/null --data-binary @- \
            --header "Authorization: Bearer $FABRICWATCH_TOKEN" "$url/api/v1/ingest"
    wait_until 60 grep -q "QP errors on $1 " webhook.json
    awk -v a="$began" -v b="$EPOCHREALTIME" 'BEGIN { printf "%.2f\n", b - a }'
}

# start_postgres: sets `database` to its URL.
start_postgres() {
    cluster=$(mktemp -d -p /var/tmp)
    trap 'clean_up; "$BENCH_PROJECT/scripts/postgres" stop "$cluster"; rm -rf "$cluster"' EXIT
    POSTGRES_FSYNC=on "$BENCH_PROJECT/scripts/postgres" start "$cluster"
    # shellcheck disable=SC2034
    database="postgres://fabricwatch@localhost/postgres?host=$cluster"
}

postgres_cpu_so_far() {
    local postmaster backends
    postmaster=$(head -n 1 "$cluster/data/postmaster.pid")
    mapfile -t backends < <(pgrep --parent "$postmaster")
    cpu_so_far "$postmaster" "${backends[@]}"
}

# start_series_store: sets `victoria` to its process id and `series_url` to its address.
start_series_store() {
    "$BENCH_PROJECT/scripts/victoria-metrics" serve "$(mktemp -d)" 19428 2>victoria.log &
    # shellcheck disable=SC2034
    victoria=$! series_url=http://127.0.0.1:19428
    wait_until 60 curl --silent --fail --noproxy '*' "$series_url/health"
}

# time_pages LIMIT HOSTS: the pages of the fabric that `load` makes, with a running job on that many of its hosts.
time_pages() {
    local page pages
    jq -n --arg started "$(date -u -d '-5 min' +%FT%TZ)" --arg nodes "load[1000-$((999 + $2))]" '{$nodes, $started, simulated: true}' |
        curl --silent --show-error --fail --noproxy '*' --output /dev/null --request PUT --data-binary @- \
            --header "Authorization: Bearer $FABRICWATCH_TOKEN" "$url/api/v1/jobs/1"
    get 'api/v1/links?limit=1' links.json >/dev/null
    pages=('' jobs jobs/1 incidents cables "links/$(jq -r '.items[0].id' links.json)" hosts/load11 'search?q=load77' api/v1/status
        fabric 'fabric?view=switches' 'fabric?view=tiers' 'fabric?layer=traffic' 'fabric?layer=congestion&range=24h')
    for page in "${pages[@]}"; do
        for _ in 1 2 3; do get "$page" page.out; done >seconds.txt
        at_most "/$page, seconds, the median of three (the first took $(head -n 1 seconds.txt))" "$(median <seconds.txt)" "$1"
    done
}
