# shellcheck shell=bash
# From a fault to its arrival at a receiver, at default settings and beside a receiver that never answers.
# Each fault comes just after a reading, which is the worst moment.
# lab: alerting
# variants: defaults
# deadline: 180

export INTERVAL=5s
# It accepts connections, and is stopped before it can answer.
busybox httpd -f -p 127.0.0.1:9472 -h "$TMPDIR" &
eventually 10 curl --silent --output /dev/null http://127.0.0.1:9472/
kill -STOP $!
start_server --webhook http://127.0.0.1:9472/ --webhook "$(start_webhook)"

milliseconds() {
    echo $((${EPOCHREALTIME//[.,]/} / 1000))
}

# soon COMMAND...: as eventually, but fine enough to time it.
soon() {
    local deadline=$((SECONDS + 30))
    until "$@"; do
        ((SECONDS < deadline)) || return 1
        sleep 0.02
    done
}

has_marker() {
    [[ $(quick_get "/ports?host=$1") == *'"out_of_buffer":1'* ]]
}

# expect_delay CLAIM HOST MILLISECONDS COMMAND...: the command causes a fault on that host.
expect_delay() {
    local began delay
    set_port "$2" hw_counters/out_of_buffer 1
    soon has_marker "$2" || fail "$2 is read again"
    began=$(milliseconds)
    "${@:4}"
    soon grep -qs "$2" "$LAB_OUT/webhook.json" || fail "$1" "no alert came"
    delay=$(($(milliseconds) - began))
    ((delay < $3)) || fail "$1 within $3 ms" "it took $delay ms"
    echo "ok: $1 in $delay ms"
}

print_errors() {
    for _ in {1..12}; do
        echo "[[1,1],0][btl_openib_component.c:3492:handle_wc] from $1 to: peer error polling LP CQ with status" \
            "RETRY EXCEEDED ERROR status number 12 for wr_id 1 opcode 0  vendor error 129 qp_idx 0"
    done >>"$(job_log 1)"
}

start_host counted
expect_delay "a burst in the counters arrives" counted 6000 set_port counted hw_counters/req_cqe_error 12

touch "$(job_log 1)"
start_host printed --watch "$LAB_OUT/job-%j.log"
begin_job 1 solver printed
expect_delay "a burst in a job's output arrives" printed 5000 print_errors printed

# kernel_says HOST TEXT
kernel_says() {
    local uptime
    read -r uptime _ </proc/uptime
    echo "3,1,${uptime/./}0000,-;mlx5_core 0000:3b:00.0: $2" >>"$TMPDIR/$1/dev/kmsg"
}

pull_cable() {
    set_link "$1" down
    set_port "$1" counters/link_downed 1
    kernel_says "$1" "Port module event: module 0, Cable unplugged"
}

start_host pulled
expect_delay "a pulled cable that the kernel reports arrives" pulled 5000 pull_cable pulled

start_host broken
expect_delay "an adapter's fatal error arrives" broken 5000 \
    kernel_says broken "poll_health:825:(pid 0): Fatal error 1 detected"
