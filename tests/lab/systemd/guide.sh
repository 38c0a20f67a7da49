# shellcheck shell=bash
# Takes commands and settings from docs/install.md, so that the page cannot drift from what works.

# shellcheck source=/dev/null
source "$LAB_ROOT/slurm/slurm.sh"

# block TEXT: the page's first indented block that holds the text.
block() {
    awk -v text="$1" 'BEGIN { RS = "" } /^    / && index($0, text) { print; found = 1; exit } END { exit !found }' \
        "$LAB_ROOT/../../docs/install.md" | sed 's/^    //' || fail "docs/install.md has a block with '$1'"
}

# follow TEXT: runs that block, and stops at the first command that fails.
follow() {
    local commands
    commands=$(block "$1") || return
    # The guest cannot write to /root, which may hold the checkout.
    bash -e -o pipefail -c "${commands//\/root\//$TMPDIR/}"
}

# A node's /etc/hosts, Slurm and shared file system. ProtectHome covers /run/user as it does /home, which may hold the checkout.
start_head() {
    hostname head
    echo '127.0.0.1 localhost head' >/etc/hosts
    ip addr add 127.0.0.2/8 dev lo
    mkdir -p /run/user /etc/slurm
    export SLURM_CONF=/etc/slurm/slurm.conf
    work_dir=/run/user/work
    # The other plugin wants D-Bus. Jobs here use neither.
    echo CgroupPlugin=cgroup/v1 >/etc/slurm/cgroup.conf
    # shellcheck disable=SC2119
    start_slurm
    chmod 700 "$work_dir"
}

main_pids() { systemctl show --value --property MainPID "$@" | xargs; }
