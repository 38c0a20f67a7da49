# shellcheck shell=bash
# Installed in each way into a minimal Debian root, a server and an agent blame the cable that a job died of.
# lab: install
# variants: deb rpm tarball cargo
# deadline: 300

install_program fabricwatch
! compgen -G "$ROOT/usr/lib/*/libibverbs*" || fail "the server brings in no RDMA library"
cp "$LAB_ROOT/../cases/founding-local-qp-error/job.log" "$TMPDIR"
prints "with no RDMA library, it diagnoses a log" 'alder-4-11' inside fabricwatch diagnose /tmp/job.log
install_program fabricwatch-agent
case $LAB_VARIANT in
deb | rpm) has_files fabricwatch /usr && has_files fabricwatch-agent /usr ;;
tarball) has_files fabricwatch /usr/local && has_files fabricwatch-agent /usr/local ;;
esac

start_unprivileged server FABRICWATCH_{ADMIN_TOKEN="${admin_token:?}",AGENT_TOKEN="${agent_token:?}",READ_TOKEN="${read_token:?}"} \
    fabricwatch serve
expect "the server answers" /hosts '.total == 0'
script=$(curl --silent --location "${server_url:?}/" | grep -oP '(href|src)="\K[^"]+\.(css|js)' | sed -n 1p)
holds "it carries the dashboard's files" curl --silent --show-error --fail --output /dev/null "$server_url/${script#/}"

# shellcheck source=/dev/null
source "$LAB_ROOT/alerting/hosts.sh"
start_agent() {
    start_unprivileged "agent-$1" FABRICWATCH_TOKEN="$agent_token" fabricwatch-agent --server "$server_url" \
        --hostname "$1" --state-dir "/tmp/agent-$1" --interval 1s --sysfs "/tmp/$1/sys" --watch '/tmp/slurm-%j.out'
}
start_host node1
start_host node2

job=(env FABRICWATCH_SERVER="$server_url" FABRICWATCH_TOKEN="$agent_token" fabricwatch job)
inside "${job[@]}" start 7 --nodes 'node[1-2]'
set_link node2 down
set_port node2 counters/link_downed 1
expect "the link is seen to be down" '/ports?host=node2' '.items[0].state == "down"'
echo '[node1:4242:0:4242] ib_mlx5_log.c:177  Transport retry count exceeded on mlx5_0:1/IB (synd 0x15 vend 0x81 hw_synd 0/0)' \
    >"$TMPDIR/slurm-7.out"
inside "${job[@]}" end 7 --exit-code 1
expect_diagnosis 7 "the job died of node2's link" '.verdict == "fabric" and (.suspects[0] | tostring | contains("node2"))'
