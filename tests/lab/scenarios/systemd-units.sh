# shellcheck shell=bash
# From the tarballs, under systemd and on a read-only root: each sandbox lets its service work, and a drop-in adds its sources.
# lab: systemd
# variants: 6.1
# deadline: 900

install_tarballs
systemctl start fabricwatch
tokens=/var/lib/fabricwatch/fabricwatch.db.tokens
holds "the server's first start makes tokens" eventually 120 grep -qs READ_TOKEN "$tokens"
# shellcheck disable=SC2034 # lib/product.sh reads it.
read_token=$(sed -n 's/^FABRICWATCH_READ_TOKEN=//p' "$tokens")
expect "the server answers" /hosts '.total == 0'
holds "it reloads" systemctl reload fabricwatch

# Only soft-iWARP raises queue events, and only Soft-RoCE has counters.
start_fabric 2 siw
add_adapter
printf '%s\n' "FABRICWATCH_SERVER=${server_url:?}" "$(sed -n 's/_AGENT_TOKEN=/_TOKEN=/p' "$tokens")" \
    'FABRICWATCH_AGENT_OPTIONS="--hostname node --interval 2s --include rxe0"' >>/etc/fabricwatch/agent.env

add_drop_in memory
systemctl daemon-reload
systemctl start fabricwatch-agent
expect_working "with no privilege, the agent reads counters and port events" counters verbs
holds "memory.conf keeps its spool off the disk" test -e /run/fabricwatch-agent/spool/checkpoint -a ! -e /var/lib/fabricwatch-spool
spool_id=$(</run/fabricwatch-agent/spool/id)
rm /etc/systemd/system/fabricwatch-agent.service.d/memory.conf
systemctl daemon-reload
systemctl restart fabricwatch-agent
holds "without it, that spool moves to the disk" eventually 60 grep -qs "$spool_id" /var/lib/fabricwatch-spool/spool/id
holds "and out of memory" eventually 60 test ! -e /run/fabricwatch-agent/spool/id
expect_probe node off CAP_SYS_ADMIN
prints "it has no capability" '^CapBnd:\s0+$' status_of fabricwatch-agent
prints "and is not root" '^Uid:\s[1-9]' status_of fabricwatch-agent

add_drop_in processes
systemctl daemon-reload
systemctl restart fabricwatch-agent
expect_working "with the drop-in, every source works and lacks nothing" counters verbs probe processes kernel_log
sed -i 's/ --include rxe0//' /etc/fabricwatch/agent.env
systemctl restart fabricwatch-agent
PATIENCE=120 expect "it takes up the other devices" /ports '.total == 3'
expect_working "and its probe is on again" probe
provoke_job 41 bounds
expect "root's queue event has its job and rank" /events \
    'any(.items[]; .async_event == "IBV_EVENT_QP_ACCESS_ERR" and .job == "41" and .rank == 1)'
SLURM_JOB_ID=2 bash -c 'exec 3</dev/infiniband/uverbs0; sleep 0.5; exit 7' || true
expect "a short-lived process is seen, with its exit code" '/processes?job=2' 'any(.items[]; .exit.code == 7)'

add_drop_in slurm
systemctl daemon-reload
systemctl restart fabricwatch-agent
has_all_capabilities() { status_of fabricwatch-agent | grep -E '^CapEff:\s0+4002810c4$'; }
holds "the drop-ins' capabilities add up" eventually 60 has_all_capabilities

# Software devices have no subnet, so this is as far as the sweep gets.
modprobe ib_umad
systemctl start fabricwatch-sweep
holds "the sweep starts, and looks for a port" eventually 60 grep -qs InfiniBand "$LAB_OUT/fabricwatch-sweep.service.log"

systemctl stop fabricwatch-agent fabricwatch
for unit in fabricwatch-agent fabricwatch; do
    prints "$unit stops cleanly" '^success$' systemctl show --value --property Result "$unit"
done
