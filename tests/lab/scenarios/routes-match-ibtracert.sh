# shellcheck shell=bash
# Imported tables give the routes that ibtracert walks: on the whole tree, and after OpenSM has routed round a lost cable.
# lab: fabric
# variants: ftree minhop updn
# deadline: 300

export FABRICWATCH_ADMIN_TOKEN=lab-admin-token-0123456789
hosts=(node{001..012})

fabricwatch() {
    FABRICWATCH_TOKEN=$FABRICWATCH_ADMIN_TOKEN "$LAB_BIN/fabricwatch" "$@" --server "${server_url:?}"
}

# import COMMAND...: imports what it prints.
import() {
    subnet run "$@" | fabricwatch import - >>"$LAB_OUT/import.log" || fail "the output of $1 is imported"
}

# A line for each hop: the port that it leaves by, and the port and node that it reaches.
theirs() { subnet run ibtracert "$1" "$2" | awk -F '[]["]' '/^\[/ { split($(NF - 1), name, " "); print $2, $4, name[1] }'; }
ours() {
    fabricwatch trace --json "$1" "$2" |
        jq --raw-output '.rails[].there | select(.is_known) | .hops[][].ends | "\(.[0].port) \(.[1].port) \(.[1].node)"'
}

compare_all_pairs() {
    local from to walked pairs=0
    local -A lids
    for from in "${hosts[@]}"; do
        lids[$from]=$(lid_of "$from")
    done
    for from in "${hosts[@]}"; do
        for to in "${hosts[@]}"; do
            [[ $from != "$to" ]] || continue
            walked=$(theirs "${lids[$from]}" "${lids[$to]}")
            [[ -n $walked && $(ours "$from" "$to") == "$walked" ]] ||
                fail "$from to $to agrees with ibtracert" "$walked" "$(fabricwatch trace "$from" "$to")"
            pairs=$((pairs + 1))
        done
    done
    echo "ok: $pairs routes agree with ibtracert $1"
}

is_rerouted() {
    subnet run dump_fts -n >"$TMPDIR/tables" &&
        ! awk -v port="$uplink" '/^Unicast/ { name = $NF }
            /^0x/ && (name == "(leaf01):" && $2 == port || name == spine && $2 == 1)' \
            spine="($(printf spine%02d $((uplink - 3)))):" "$TMPDIR/tables" | grep -q .
}

start_server --static-routing
subnet up 4 3 3
expect "the server has no link yet" /links '.total == 0'
import dump_fts
import ibnetdiscover
compare_all_pairs "on the whole tree"

uplink=$(traced_route node001 node012 | awk 'NR == 1 { print $2 }')
unplug leaf01 "$uplink"
import ibnetdiscover -p
expect "tables from before the loss give only candidates" '/trace?from=node001&to=node012' '.rails[0].there.is_known == false'
eventually 60 is_rerouted || fail "OpenSM routes round the lost cable"
import dump_fts -n
compare_all_pairs "round the lost cable"
