# shellcheck shell=bash
# shellcheck disable=SC2016,SC2154
# A bad link drains its node once, a forged log drains none, an admin's drain is left alone, and the cap holds.
# lab: slurm
# variants: agent agent-24.11
# deadline: 500

# shellcheck source=tests/lab/alerting/hosts.sh
source "$LAB_ROOT/alerting/hosts.sh"
printf '[fence]\nmode = "on"\nafter = "5s"\nmost_out = 1\nmost_per_hour = 9\nrequeue = true\n' >"$TMPDIR/config.toml"
export FABRICWATCH_CONFIG=$TMPDIR/config.toml
start_site
for node in node{1..4}; do
    start_host "$node"
done
start_fence --slurm
start_fence --slurm
reasons() { sinfo --noheader --Node --states drain --format '%N=%E' | paste -sd ' '; }
are_reasons() { [[ $(reasons) =~ ^$1$ ]]; }
drains_are() { echo "[.items[] | \"\(.host) \(.state)\"] | sort == $1"; }
retry_exceeded() { echo "[[1,1],0][btl_openib_component.c:3492:handle_wc] from $1 to: $2 error polling LP CQ with status RETRY EXCEEDED ERROR status number 12 for wr_id 1 opcode 0  vendor error 129 qp_idx 0"; }

forged=$(submit --nodelist 'node[3-4]' --nodes 2 --wrap "sleep 3; yes '$(retry_exceeded node3 node4)' | head -n 40; exit 1")
expect_diagnosis "$forged" "a forged log is read" '.errors | length > 0'

killed=$(submit --exclude node4 --nodes 2 --wrap "until [ -e cut ]; do sleep 1; done; echo '$(retry_exceeded node2 node1)'; exit 1")
await_state "$killed" RUNNING
sleep 5
set_link node1 down
sleep 3
touch "$work_dir/cut"
holds "the bad link's node alone is drained, and the reason names the incident" \
    eventually 60 are_reasons 'node1=fabricwatch incident [0-9]+: Link node1 mlx5_0:1 is down'
is_requeued() { [[ $(squeue --noheader --jobs "$killed" --format '%x %Q' 2>&1) =~ ^node(\[1,4\]|4,node1)\ [1-9] ]]; }
holds "the job that it killed is requeued, away from it" eventually 90 is_requeued
prints "once" 'Restarts=1' scontrol show job "$killed"
scancel "$killed"
prints "the forged one is not" 'Restarts=0' scontrol show job "$forged"

set_link node2 down
expect "a second fault is held by the cap" /drains "$(drains_are '["node1 drained", "node2 held"]')"
scontrol update NodeName=node2 State=DRAIN Reason='bad DIMM'
scontrol update NodeName=node1 State=RESUME
PATIENCE=60 expect "with room again, an admin's own drain is left alone" /drains "$(drains_are '["node1 resumed", "node2 left_alone"]')"

kill "$server_pid" && wait "$server_pid"
start_and_await_server
FABRICWATCH_TOKEN=$admin_token "$LAB_BIN/fabricwatch" drain node4 --note 'new "cable"' --server "$server_url"
holds "after a restart an admin's order is carried out, and node1 is not drained again" \
    eventually 60 are_reasons 'node2=bad DIMM node4=fabricwatch: new cable'
FABRICWATCH_TOKEN=$admin_token "$LAB_BIN/fabricwatch" drain --end 3 --server "$server_url"
holds "it resumes what it drained" eventually 60 are_reasons 'node2=bad DIMM'
prints "and leaves no reason behind" '^none$' sinfo --noheader --nodes node4 --format %E
prints "two services drained node1 once" '^1$' grep --count 'node1: drained' "$LAB_OUT/fence.log"
