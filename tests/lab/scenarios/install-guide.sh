# shellcheck shell=bash
# docs/install.md, step by step, on one host that is the server, the login node and four of Slurm's nodes.
# lab: systemd
# variants: 6.1
# deadline: 1500

add_adapter
start_head

install_deb fabricwatch
block FABRICWATCH_LISTEN= >>/etc/fabricwatch/server.env
holds "step 2 starts the server" follow 'enable --now fabricwatch'
tokens=/var/lib/fabricwatch/fabricwatch.db.tokens
holds "which makes tokens" eventually 120 grep -qs READ_TOKEN "$tokens"
# shellcheck disable=SC2034 # lib/product.sh reads them.
server_url=https://head:9470 read_token=$(sed -n 's/^FABRICWATCH_READ_TOKEN=//p' "$tokens")
export CURL_CA_BUNDLE=/var/lib/fabricwatch/fabricwatch.db.ca.crt

install_deb fabricwatch-agent
block 'FABRICWATCH_TOKEN=fw_agent_' | sed "s/fw_agent_\.\.\./$(sed -n 's/^FABRICWATCH_AGENT_TOKEN=//p' "$tokens")/" >>/etc/fabricwatch/agent.env
holds "step 3 starts the agent" follow 'enable --now fabricwatch-agent'
expect_working "which reports over TLS" counters verbs
holds "step 4 links a drop-in" bash -e -c "$(block drop-ins/processes.conf | sed 's/processes.conf/slurm.conf/')"
expect_working "with which the agent hears from Slurm" slurm

prints "in step 6, doctor reaches the server" 'https://head:9470' follow 'fabricwatch-agent doctor'
cp "$TMPDIR/said" "$LAB_OUT/doctor.txt"
eval "$(block 'export FABRICWATCH_SERVER')" >"$LAB_OUT/status.txt" 2>&1 || true
prints "status counts the host" '[Hh]osts?:? +1\b|\b1 (host|of 1)' cat "$LAB_OUT/status.txt"
holds "a user runs a job" as_user bash -e -c "$(block 'sbatch --wait')"
PATIENCE=120 expect "it has a verdict" /jobs '.items[0] | .user == "nobody" and .exit_code == 0 and .verdict != null'
prints "and is listed" nobody follow 'fabricwatch jobs'
# shellcheck disable=SC2016
job=$(submit --wrap 'srun sh -c "kill -SEGV \$\$"')
PATIENCE=120 expect_diagnosis "$job" "a crash is read from the user's private folder" '.verdict == "application" and any(.errors[]; .signal == 11)'

block '[[receivers]]' >>/etc/fabricwatch/config.toml
holds "step 7 adds a receiver" follow check-config
expect "which the server takes up" /receivers 'any(.items[]; .name == "on-call")'
holds "and a token for Prometheus" follow 'token create'
holds "which opens the metrics" eventually 60 curl --silent --fail --output /dev/null \
    --oauth2-bearer "$(<"$TMPDIR/fabricwatch.token")" "$server_url/metrics"
prints "step 8 makes a backup" '^Wrote /srv' follow 'fabricwatch backup'

read -r server agent < <(main_pids fabricwatch fabricwatch-agent)
install_deb fabricwatch
install_deb fabricwatch-agent
holds "installing again restarts both services" test ! -e "/proc/$server" -a ! -e "/proc/$agent"
PATIENCE=120 expect "which keep the job" "/jobs/$job" '.exit_code == 139'
prints "and run" '^[1-9][0-9]* [1-9]' main_pids fabricwatch fabricwatch-agent
holds "the packages are removed" dpkg --remove fabricwatch fabricwatch-agent
prints "which stops the services" '^0 0$' main_pids fabricwatch fabricwatch-agent
holds "and disables them" test -z "$(find /etc/systemd/system -name 'fabricwatch*.service')"
