# shellcheck shell=bash
# Switches and hosts as network namespaces, with veth pairs for cables. Each switch runs snmpd, and each node lldpd.
# veth has no CRC errors and no PFC, so those counters come from files.

fcs_errors=1.3.6.1.2.1.10.7.11.1.2
pfc=1.3.6.1.4.1.9.9.813.1.2.1
switch_addresses=()
declare -A snmpd_of

add_node() {
    ip netns add "$1"
    ip -n "$1" link set lo up
    mkdir -p "/run/$1/counters"
    printf '%s\n' "configure system hostname $1" "configure lldp tx-interval 1" >"/run/$1/lldpd.conf"
}

# add_switch NAME: its management port has the next address, on a network of its own.
add_switch() {
    local network=$((4 * ${#switch_addresses[@]}))
    add_node "$1"
    ip link add "to-$1" type veth peer eth0 netns "$1"
    ip address add "192.0.2.$((network + 2))/30" dev "to-$1" && ip link set "to-$1" up
    ip -n "$1" address add "192.0.2.$((network + 1))/30" dev eth0 && ip -n "$1" link set eth0 up
    ip -n "$1" link add br_default up type bridge
    switch_addresses+=("192.0.2.$((network + 1))")
    echo "configure lldp portidsubtype ifname" >>"/run/$1/lldpd.conf"
    cat >"/run/$1/snmpd.conf" <<END
sysname $1
rocommunity lab-community
createUser monitor SHA-256 lab-auth-password AES lab-priv-password
rouser monitor priv
master agentx
agentxsocket /run/$1/agentx
agentxperms 0777 0777
pass_persist .$fcs_errors $(command -v python3) $LAB_ROOT/ethernet/counters.py /run/$1/counters $fcs_errors
pass_persist .$pfc $(command -v python3) $LAB_ROOT/ethernet/counters.py /run/$1/counters $pfc
END
}

# cable NODE PORT NODE PORT
cable() {
    ip -n "$1" link add "$2" up type veth peer "$4" netns "$3"
    ip -n "$3" link set "$4" up
    set_counter "$1" "$2" "$fcs_errors.@" 0 && set_counter "$1" "$2" "$pfc.2.@.3" 0 && set_counter "$1" "$2" "$pfc.3.@.3" 0
    set_counter "$3" "$4" "$fcs_errors.@" 0 && set_counter "$3" "$4" "$pfc.2.@.3" 0 && set_counter "$3" "$4" "$pfc.3.@.3" 0
}

# set_counter SWITCH PORT OID VALUE: @ in the OID stands for the port's ifIndex.
set_counter() {
    local index
    index=$(ip -n "$1" -oneline link show "$2" | cut -d: -f1)
    echo "$4" >"/run/$1/value" && mv "/run/$1/value" "/run/$1/counters/${3/@/$index}"
}

start_snmpd() {
    MIBS='' SNMP_PERSISTENT_DIR=/run/$1/state ip netns exec "$1" \
        snmpd -f -C -c "/run/$1/snmpd.conf,/run/$1/state/snmpd.conf" -I -smux -Lf "$LAB_OUT/snmpd-$1.log" &
    snmpd_of[$1]=$!
    eventually 30 test -S "/run/$1/agentx"
}

stop_snmpd() {
    kill "${snmpd_of[$1]}"
    wait "${snmpd_of[$1]}" || true
    rm -f "/run/$1/agentx"
}

# start_lldpd NODE [OPTION...]
start_lldpd() {
    ip netns exec "$1" lldpd -d -u "/run/$1/lldpd.socket" -O "/run/$1/lldpd.conf" "${@:2}" 2>"$LAB_OUT/lldpd-$1.log" &
}

# start_pod: two rails of two hosts. Rail R is each host's ensR, on leafR, and both leaves have a link to each of two spines.
start_pod() {
    local name rail number
    for name in leaf1 leaf2 spine1 spine2; do add_switch "$name"; done
    for name in gpu1 gpu2; do add_node "$name"; done
    for rail in 1 2; do
        for number in 1 2; do
            cable "leaf$rail" "swp$number" "gpu$number" "ens$rail"
            cable "leaf$rail" "swp3$number" "spine$number" "swp$rail"
        done
    done
    for name in leaf1 leaf2 spine1 spine2; do
        start_snmpd "$name"
        start_lldpd "$name" -I 'swp*' -x -X "/run/$name/agentx"
    done
    for name in gpu1 gpu2; do start_lldpd "$name"; done
}

# [PASSWORD=TEXT] poller [OPTION...]: becomes the poller, so run it in a subshell.
poller() {
    if [[ $SNMP_VERSION == v3 ]]; then
        echo "${PASSWORD:-lab-auth-password}" >"$TMPDIR/password-$BASHPID"
        export FABRICWATCH_SNMP_USER=monitor FABRICWATCH_SNMP_AUTH_PASSWORD_FILE=$TMPDIR/password-$BASHPID
        export FABRICWATCH_SNMP_PRIV_PASSWORD=lab-priv-password
    else
        export FABRICWATCH_SNMP_COMMUNITY=${PASSWORD:-lab-community}
    fi
    exec "$LAB_BIN/fabricwatch-agent" switches --snmp "${switch_addresses[@]}" "$@"
}

# start_poller: sets `poller` to its process id.
# shellcheck disable=SC2154
start_poller() {
    FABRICWATCH_TOKEN=$agent_token poller --server "$server_url" --state-dir "$TMPDIR/poller" --interval 2s >>"$LAB_OUT/poller.log" 2>&1 &
    # shellcheck disable=SC2034
    poller=$!
}
