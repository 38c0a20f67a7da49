# shellcheck shell=bash disable=SC2154
# A pod's cabling, errors, a pause storm and a pulled cable are read from snmpd and lldpd, through restarts of both sides.
# lab: ethernet
# variants: v2c v3
# deadline: 300

nodes='map([.ends[].node] | sort | join(" ")) | sort'
start_pod
start_server
start_poller
expect "LLDP gives every cable, and no bridge or management port" /links '.total == 8 and all(.items[]; .health == "ok" and (.ends | length) == 2)'
expect "each leaf is a rail" /topology '.subnets[0].tiers == [2, 2] and [.rails[].device] == ["ens1", "ens2"]'

set_counter spine1 swp2 "$fcs_errors.@" 5000000000
expect "CRC errors degrade their link" '/links?health=degraded' "(.items | $nodes) == [\"leaf2 spine1\"]"
ip -n gpu2 link set ens1 down
expect "a pulled cable is down, though its neighbour has vanished" '/links?health=down' "(.items | $nodes) == [\"gpu2 leaf1\"]"

kill "$poller" && wait "$poller"
set_counter leaf1 swp1 "$fcs_errors.@" 900
stop_snmpd leaf2
start_poller
expect "a silent switch is named" /hosts '.items[].sources[0] | select(.name == "switches") | .state == "partial" and (.reason | test("^leaf2 "))'
expect "only its links are unobserved, but for the one with errors at its far end" '/links?health=unobserved' \
    "(.items | $nodes) == [\"gpu1 leaf2\", \"gpu2 leaf2\", \"leaf2 spine2\"]"
expect "the new poller counts the errors in between" '/links?health=degraded' "(.items | $nodes) == [\"gpu1 leaf1\", \"leaf2 spine1\"]"
expect "the pulled cable is remembered" '/links?health=down' "(.items | $nodes) == [\"gpu2 leaf1\"]"

stop_snmpd spine2
start_snmpd spine2
start_snmpd leaf2
PATIENCE=60 expect "restarted agents are read again" /hosts '.items[].sources[0] | select(.name == "switches") | .state == "working"'
expect "their restarts are no errors" '/links?health=ok' '.total == 5'

# gpu1 pauses leaf2, which pauses gpu2 and spine2.
while sleep 0.5; do
    frames=$((${frames:-0} + 50000))
    set_counter leaf2 swp1 "$pfc.3.@.3" "$frames"
    set_counter leaf2 swp2 "$pfc.2.@.3" "$frames"
    set_counter leaf2 swp32 "$pfc.2.@.3" "$frames"
done &
PATIENCE=120 expect "a pause storm's incident names the port where it starts" /incidents \
    '[.items[].summary | select(test("pause storm"))] == ["Link gpu1 ens2:1 ↔ leaf2 swp1 is in a pause storm"]'

with_wrong_password() { (PASSWORD=wrong-password poller --trial 2>&1 | tee -a "$LAB_OUT/poller.log"); }
prints "a wrong secret is told from a working one" '192.0.2.1: (no answer|it refuses)' with_wrong_password
holds "no secret is in a log" test -z "$(grep -lE 'lab-community|-password' "$LAB_OUT"/{poller,server}.log)"
