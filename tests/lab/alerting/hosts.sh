# shellcheck shell=bash
# Hosts with a real agent each, on a made-up sysfs with one adapter, mlx5_0.

host_count=0

# set_port HOST FILE VALUE: writes in place and does not empty it first, since the agent may read at any moment.
set_port() {
    local file=$TMPDIR/$1/sys/class/infiniband/mlx5_0/ports/1/$2
    mkdir -p "${file%/*}"
    printf '%-24s\n' "$3" 1<>"$file"
}

# [INTERVAL=TIME] start_host HOST [AGENT_OPTION...]: returns when the server has its port.
start_host() {
    local number counter
    printf -v number %04x $((++host_count))
    set_port "$1" ../../node_guid "0002:c903:0000:$number"
    set_port "$1" gids/0 "fe80:0000:0000:0000:0002:c903:0000:$number"
    set_port "$1" lid "0x$number"
    set_port "$1" sm_lid 0x1
    set_port "$1" link_layer InfiniBand
    set_port "$1" rate '200 Gb/sec (4X HDR)'
    set_link "$1" up
    for counter in counters/{symbol_error,link_downed,port_rcv_errors,port_{xmit,rcv}_data} \
        hw_counters/{req_cqe_error,req_cqe_flush_error,out_of_buffer}; do
        set_port "$1" "$counter" 0
    done
    mkdir -p "$TMPDIR/$1/dev"
    touch "$TMPDIR/$1/dev/kmsg"
    start_agent "$1" --sysfs "$TMPDIR/$1/sys" --dev "$TMPDIR/$1/dev" --no-probe "${@:2}"
    expect "$1 reports its port" "/ports?host=$1" '.total == 1'
}

# set_link HOST up|down
set_link() {
    local states=('4: ACTIVE' '5: LinkUp')
    [[ $2 == up ]] || states=('1: DOWN' '2: Polling')
    set_port "$1" state "${states[0]}"
    set_port "$1" phys_state "${states[1]}"
}
