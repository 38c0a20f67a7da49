# shellcheck shell=bash
# The chart as released is installed, upgraded, uninstalled and installed anew, and no step loses a job or locks an agent out.
# lab: kube
# variants: helm4 helm3
# deadline: 600

start_kubernetes
CHART=$LAB_ROOT/kube/fabricwatch-0.1.0.tgz holds "chart 0.1.0 installs" release
made=$(tokens)
holds "it makes three tokens, all different" jq --exit-status '[.admin, .agent, .read | select(length >= 32)] | unique | length == 3' <<<"$made"
start_server_pod
begin_job 7 solver node1
stop_pod deployment/fabricwatch

holds "it upgrades with its old values" release --reuse-values
holds "and with the new defaults" release --reset-values --set agent.interval=1s
holds "the tokens are kept" test "$(tokens)" = "$made"
start_server_pod
expect "so is the job" /jobs/7 '.name == "solver"'
prints "a command in the pod finds the database" '^Wrote' exec_in_pod deployment/fabricwatch fabricwatch backup /tmp/backup.db
start_host node1
expect "the agent leaves the probe off" /hosts 'any(.items[0].sources[]; .name == "probe" and .state == "off")'
holds "the server stays within the restricted Pod Security level" admit deployment/fabricwatch restricted
stop_pod deployment/fabricwatch

holds "it rolls back" helm rollback fabricwatch 1
holds "and upgrades again" release
holds "the tokens are still kept" test "$(tokens)" = "$made"

holds "it uninstalls" helm uninstall fabricwatch
prints "and leaves only the volume" '^persistentvolumeclaim/fabricwatch$' objects
holds "it installs over that volume" release
holds "with new tokens" test "$(tokens)" != "$made"
start_server_pod
expect "which open the old database" /jobs/7 '.name == "solver"'
TOKEN=$(jq --raw-output '.read | @base64d' <<<"$made") refused "as the old ones do not" 401 api GET /jobs
