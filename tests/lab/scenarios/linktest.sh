# shellcheck shell=bash
# linktest with the real perftest passes good links, names one that loses packets, and passes it after the repair.
# lab: kernel
# variants: 6.12
# deadline: 900

# expect_linktest CLAIM STATUSES: runs it on the three hosts at once. GID 1 is the IPv4 one.
expect_linktest() {
    local n status pids=() statuses=()
    for n in 1 2 3; do
        as_agent "node$n" linktest --include "rxe$n" --nodes 'node[1-3]' --coordinator 127.0.0.1 --for 16s --wait 90s \
            --perftest-option=--gid-index=1 --perftest-option=--tx-depth=8 >"$TMPDIR/linktest-$n" 2>&1 &
        pids+=($!)
    done
    for n in "${pids[@]}"; do
        status=0
        wait "$n" || status=$?
        statuses+=("$status")
    done
    cat "$TMPDIR"/linktest-?
    [[ ${statuses[*]} == "$2" ]] || fail "$1" "the hosts exited with ${statuses[*]}, and not with $2"
    echo "ok: $1"
}

start_cluster 3
expect_linktest "good links pass" "0 0 0"
expect "the server has each link's pass, with traffic" /link-tests \
    '.total == 3 and all(.items[]; .outcome == "pass" and .mbps > 0 and .link != null and (.partners | length) == 2)'

# Only some packets: perftest with all of them dropped has panicked the guest.
tc -n switch qdisc replace dev port2 root netem loss 3%
expect_linktest "the lossy link fails, and its partners pass" "0 1 0"
expect "that link alone is degraded" '/links?health=degraded' '[.items[].ends[].node] == ["node2"]'
expect "an incident keeps jobs off its host" /incidents \
    'any(.items[]; .name == "LinkTestFailed" and .exclude == "node2")'

stop_losing_packets 2
expect_linktest "the repaired link passes" "0 0 0"
expect "no link is degraded any more" '/links?health=degraded' '.total == 0'
