# shellcheck shell=bash
# The packaged units in the guest, on the kernel lab's fabric.

for file in fabric probe; do
    # shellcheck source=/dev/null
    source "$LAB_ROOT/kernel/$file.sh"
done

install_tarballs() {
    local tarball
    for tarball in "$LAB_PACKAGES"/*.tar.gz; do
        tar -xf "$tarball" -C /usr/local --strip-components 1 --no-overwrite-dir
    done
    mkdir -p /etc/fabricwatch
    cp -p /usr/local/share/fabricwatch*/etc/* /etc/fabricwatch
    systemd-sysusers fabricwatch.conf
    eventually 60 systemctl daemon-reload
}

# install_deb NAME: dpkg knows of no other package here. The install lab checks the dependencies.
install_deb() {
    mkdir -p /var/lib/dpkg
    holds "$1 is installed" dpkg --install --force-depends "$LAB_PACKAGES/$1"_*.deb
}

# The Soft-RoCE device rxe0.
add_adapter() {
    modprobe -a veth rdma_rxe rdma_ucm
    ip link add wire up type veth peer name far-end
    ip link set far-end up
    rdma link add rxe0 type rxe netdev wire
    # As rdma-core's udev rules do.
    chmod a+rw /dev/infiniband/{uverbs*,rdma_cm}
}

status_of() { cat "/proc/$(systemctl show --value --property MainPID "$1")/status"; }

# expect_working CLAIM SOURCE...
expect_working() {
    PATIENCE=120 expect "$1" /hosts "[.items[].sources[] | select(.state == \"working\" and .reason == null).name]
        | contains($(jq --null-input --compact-output '$ARGS.positional' --args "${@:2}"))"
}

add_drop_in() {
    mkdir -p /etc/systemd/system/fabricwatch-agent.service.d
    ln -s "/usr/local/share/fabricwatch-agent/drop-ins/$1.conf" /etc/systemd/system/fabricwatch-agent.service.d
}
