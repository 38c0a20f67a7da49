# shellcheck shell=bash
# Cables are pulled and put back, and a switch is cut off. Only a cable with an end that is seen down is down.
# lab: fabric
# variants: minhop
# deadline: 240

start_swept_subnet 4 2 4
expect "the simulator's links are marked" /links 'all(.items[]; .simulated)'

unplug leaf02 5
unplug node007 1
expect "both cables are down, each with its time" '/links?health=down' \
    '([.items[].ends[0].node] | sort) == ["leaf02", "node007"] and all(.items[]; .reasons[0] | test("since .*[0-9]:[0-9]"))'
opensm='Jul 12 17:34:55 896261 [75BA8640] 0x02 -> osm_spst_rcv_process: Switch 0x2c9 leaf02 port 5 changed state from ACTIVE to DOWN'
prints "the step for OpenSM's message lists the port" ' 5\[ *\] ==\( +Down' subnet run bash -c "$(step_for "$opensm" iblinkinfo)"
prints "its next step reads every port" 'Summary: [0-9]+ nodes checked' subnet run bash -c "$(step_for "$opensm" ibqueryerrors)"
expect "the rest are read over the new routes" '/links?health=ok' '.total == 22'

replug leaf02 5
replug leaf02 3
expect "they come back with their link down on record" '/links?health=degraded' \
    '.total == 2 and all(.items[]; .reasons[0] | test("went down once"))'

unplug leaf04 5
unplug leaf04 6
expect "a cut-off switch's uplinks are down" '/links?health=down' '.total == 2 and all(.items[]; .ends[0].node == "leaf04")'
expect "its hosts' cables are out of sight" '/links?health=unobserved' \
    '.total == 4 and all(.items[]; .ends[1].node == "leaf04")'
expect "the sweep says that it is partial" /hosts '.items[0].sources[0] | .state == "partial" and (.reason | test("leaf04"))'
expect "no link is forgotten" /links '.total == 24'
