# shellcheck shell=bash
# A made-up GPU node with eight ConnectX-7 adapters, for the agent to read.

adapters=({0..7})
port_counters=(VL15_dropped excessive_buffer_overrun_errors link_downed link_error_recovery local_link_integrity_errors
    port_rcv_{constraint_errors,errors,remote_physical_errors,switch_relay_errors} port_xmit_{constraint_errors,discards}
    symbol_error)
hw_counters=(duplicate_request implied_nak_seq_err lifespan local_ack_timeout_err out_of_{buffer,sequence} packet_seq_err
    {req,resp}_{cqe_error,cqe_flush_error,remote_access_errors} req_remote_invalid_request resp_local_length_error
    rnr_nak_retry_err roce_adp_retrans{,_to} roce_slow_restart{,_cnps,_trans} rx_dct_connect rx_icrc_encapsulated)
# Each with what it gains in a step.
declare -A traffic=([counters/port_xmit_data]=20000000000 [counters/port_rcv_data]=19000000000
    [counters/port_xmit_packets]=20000000 [counters/port_rcv_packets]=19000000
    [counters/unicast_xmit_packets]=19999990 [counters/unicast_rcv_packets]=18999990
    [counters/multicast_xmit_packets]=10 [counters/multicast_rcv_packets]=10 [counters/port_xmit_wait]=3000
    [hw_counters/rx_write_requests]=90000 [hw_counters/rx_read_requests]=8000 [hw_counters/rx_atomic_requests]=70)

# put FOLDER NAME=TEXT...
put() {
    local file
    mkdir -p "$1"
    for file in "${@:2}"; do echo "${file#*=}" >"$1/${file%%=*}"; done
}

# make_adapters: in the folder sys.
make_adapters() {
    local n guid device port function
    mkdir -p sys/class/infiniband
    for n in "${adapters[@]}"; do
        guid=a088:c203:0000:000$n function=devices/pci0000:1$n/0000:1$n:01.0/0000:2$n:00.0
        device=sys/$function/infiniband/mlx5_$n port=sys/$function/infiniband/mlx5_$n/ports/1
        put "sys/$function" {current,max}_link_{width=16,speed='32.0 GT/s PCIe'}
        put "$device" {node_guid,sys_image_guid}="$guid" fw_ver=28.39.1002 hca_type=MT4129 board_id=MT_0000000838 \
            node_type='1: CA' node_desc="node mlx5_$n" hw_rev=0x0
        put "$port" state='4: ACTIVE' phys_state='5: LinkUp' rate='400 Gb/sec (4X NDR)' link_layer=InfiniBand \
            "lid=0x1$n" lid_mask_count=0 sm_lid=0x1 sm_sl=0 cap_mask=0xa751e848
        put "$port/gids" "0=fe80:0000:0000:0000:$guid" {1..7}=fe80:0000:0000:0000:0000:0000:0000:0000
        put "$port/pkeys" 0=0xffff {1..127}=0x0000
        put "$port/counters" "${port_counters[@]/%/=0}"
        put "$port/hw_counters" "${hw_counters[@]/%/=0}"
        ln -s ../.. "$device/device"
        ln -s "../../${device#sys/}" sys/class/infiniband/
    done
    set_traffic 0
}

# set_traffic STEP: writes in place, since a reader may hold the file open, as it may in sysfs.
set_traffic() {
    local n file
    for n in "${adapters[@]}"; do
        for file in "${!traffic[@]}"; do
            echo $((traffic[$file] * (10000 + $1))) 1<>"sys/class/infiniband/mlx5_$n/ports/1/$file"
        done
    done
}

# make_job: what the other sources read, in the folder busy. Eight ranks hold the adapters among 500 processes.
make_job() {
    local n pid
    mkdir -p busy/{dev,sys/class,proc/sys/kernel/random}
    ln -s "$PWD/sys/class/infiniband" busy/sys/class/
    mkfifo busy/dev/kmsg
    echo bench >busy/proc/sys/kernel/random/boot_id
    mkdir -p descriptors busy/proc/{1..500}
    ln -s /dev/null descriptors/0
    for n in {1..9}; do cp -P descriptors/0 "descriptors/$n"; done
    for pid in {1..492}; do cp -r descriptors "busy/proc/$pid/fd"; done
    for n in "${adapters[@]}"; do
        pid=$((493 + n))
        put "busy/sys/class/infiniband_verbs/uverbs$n" "ibdev=mlx5_$n"
        put "busy/proc/$pid" "stat=$pid (train) S 1 0 0 0 -1 0 0 0 0 0 0 0 0 0 20 0 1 0 100$(printf ' 0%.0s' {23..52})" \
            status=$'Uid:\t0\t0\t0\t0\nVmPin:\t1024 kB' limits='Max locked memory unlimited unlimited bytes'
        printf 'SLURM_JOB_ID=7\0SLURM_PROCID=%s\0' "$n" >"busy/proc/$pid/environ"
        ln -s /opt/bin/train "busy/proc/$pid/exe"
        cp -r descriptors "busy/proc/$pid/fd"
        ln -s "/dev/infiniband/uverbs$n" "busy/proc/$pid/fd/10"
    done
    job_output 0
    head -n 100 block.log >lines.log
    # The job is well under way: lines that merely hold a word such as "errors" are sent only at first.
    cp block.log busy/slurm-7.out
}

# keep_busy SECONDS: at each step the traffic grows, the job prints 100 lines, and the kernel one.
keep_busy() {
    local step
    exec 3<>busy/dev/kmsg
    for ((step = 1; ; step++)); do
        set_traffic $step
        cat lines.log >>busy/slurm-7.out
        echo "6,$step,1000000,-;audit: type=1101 audit(1.0:$step): pid=1 uid=0 res=success" >&3
        sleep "$1"
        [[ ! -e stop ]] || break
    done
}
