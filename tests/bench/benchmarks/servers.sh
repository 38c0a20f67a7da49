# shellcheck shell=bash disable=SC2154
# 40,000 ports every 10 s on PostgreSQL and VictoriaMetrics, shared among one, two and four servers. One more takes none.
# shellcheck source=tests/bench/load.sh
source "$BENCH_PROJECT/tests/bench/load.sh"
nodes=5000 measured=${BENCH_SECONDS:-120}
start_postgres
start_series_store

for count in 1 2 4; do
    psql --quiet --command "CREATE DATABASE of_$count" "$database"
    flags=(--database "${database/\/postgres\?//of_$count?}" --series-store "$series_url") takers=() loads=() urls=()
    # The first to start holds the lease.
    for ((part = 1; part <= count; part++)); do
        start_server "taker-$part-of-$count" "${flags[@]}"
        takers+=("$server") urls+=("$url")
    done
    start_server "follower-of-$count" "${flags[@]}"
    follower=$server follower_url=$url
    for ((part = 1; part <= count; part++)); do
        url=${urls[part - 1]} start_load "part-$part" --nodes $nodes --share "$part/$count" --for $((warm_up + measured))s
        loads+=("$load")
    done

    cpu() { echo "$(cpu_so_far "${takers[@]}") $(cpu_so_far "$follower") $(postgres_cpu_so_far) $(cpu_so_far "$victoria")"; }
    sleep "$warm_up"
    read -r -a before < <(cpu)
    sleep "$measured"
    read -r -a after < <(cpu)
    for at in 0 1 2 3; do
        each[at]=$(awk -v a="${before[at]}" -v b="${after[at]}" -v readings=$((nodes * measured / 10)) \
            'BEGIN { printf "%.1f\n", 1e6 * (b - a) / readings }')
    done
    echo "  $count taking: microseconds of CPU for a reading of 8 ports: they together ${each[0]}, the other ${each[1]}," \
        "PostgreSQL ${each[2]}, VictoriaMetrics ${each[3]}"
    ((count > 1)) || at_most "a server that takes no uploads, over one that takes all" "$(ratio "${each[1]}" "${each[0]}")" 0.1

    wait "${loads[@]}"
    url=$follower_url get 'api/v1/changes?limit=1' changes.json >/dev/null
    check "$count taking: each change of an error counter is stored once" \
        jq -e ".total == $(jq -s 'map(.error_changes) | add' part-*.json)" changes.json
    kill "${takers[@]}" "$follower"
    wait "${takers[@]}" "$follower"
done
