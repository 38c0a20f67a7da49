# shellcheck shell=bash
# A cable between two switches has errors on a job's route, beside a worse one off it. Then the subnet is routed anew.
# lab: fabric
# variants: ftree minhop
# deadline: 240

# The port by which node005's leaf sends to node020. Hosts take a leaf's first eight ports.
uplink() { traced_route node005 node020 | awk 'NR == 1 { print $2 }'; }
blames() { echo ".verdict == \"fabric\" and any(.suspects[0].ends[]; .node == \"leaf01\" and .port == $1)"; }
# Errors in a reading that began before the job may not be of its time.
await_a_sweep() { sleep 2; }

start_swept_subnet 4 3 8
used=$(uplink)
back=$(traced_route node020 node005 | awk 'NR == 1 { print $2 }')
unused=$(printf '%s\n' 9 10 11 | grep -vxe "$used" -e "$back" | sed -n 1p)

begin_job 1 solver 'node[005,020]'
await_a_sweep
count leaf01 "$used" SymbolErrorCounter=3000 PortRcvErrors=300
count leaf03 "$unused" SymbolErrorCounter=30000 PortRcvErrors=3000
expect "both cables are degraded" '/links?health=degraded' '.total == 2'
expect "a switch's counters are listed under its name" '/ports?host=leaf01' \
    ".items[] | select(.port == $used) | .counters | .symbol_error == 3000 and .port_rcv_errors == 300"
retries_exceeded 1 node005 node020
expect_diagnosis 1 "the cable on the route is blamed" "$(blames "$used")"
prints "its next step reads that cable's errors" '^SymbolErrorCounter:\.+3000$' \
    subnet run bash -c "$(step_in perfquery <"$LAB_OUT/job-1.diagnosis.json")"

# No cable changes: only the tables do.
subnet run dump_fts >"$TMPDIR/tables"
sed -i "/'node020 /s/ 0*$used : / $(printf %03d "$unused") : /" "$TMPDIR/tables"
ROUTING='file' subnet manage --lfts_file "$TMPDIR/tables"
[[ $(uplink) == "$unused" ]] || fail "OpenSM takes the new route"
eventually 30 grep -q 'routes changed' "$LAB_OUT/sweep.log" || fail "the sweep reads the new tables"
begin_job 2 solver 'node[005,020]'
await_a_sweep
count leaf01 "$unused" SymbolErrorCounter=3000 PortRcvErrors=300
count leaf01 "$used" SymbolErrorCounter=4000
expect "a third cable is degraded" '/links?health=degraded' '.total == 3'
retries_exceeded 2 node005 node020
expect_diagnosis 2 "a later job is judged on the new route" "$(blames "$unused")"
expect_diagnosis 1 "the earlier job keeps its route" "$(blames "$used")"
