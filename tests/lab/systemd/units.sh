# shellcheck shell=bash
# The packaged units in the guest, on the kernel lab's fabric.

for file in fabric probe; do
    # shellcheck source=/dev/null
    source "$LAB_ROOT/kernel/$file.sh"
done

install_tarballs() {
    local folder tarball
    modprobe overlay
    for folder in etc tmp; do
        mkdir -p "/run/layers/$folder"/{upper,work}
        mount -t overlay -o "lowerdir=/$folder,upperdir=/run/layers/$folder/upper,workdir=/run/layers/$folder/work" layers "/$folder"
    done
    mount -t tmpfs -o mode=755 state /var/lib
    mount -t tmpfs scratch /var/tmp
    for tarball in "$LAB_PACKAGES"/*.tar.gz; do
        tar -xf "$tarball" -C /usr/local --strip-components 1 --no-overwrite-dir
    done
    mkdir -p /etc/fabricwatch
    cp -p /usr/local/share/fabricwatch*/etc/* /etc/fabricwatch
    systemd-sysusers fabricwatch.conf
    eventually 60 systemctl daemon-reload
}

status_of() { cat "/proc/$(systemctl show --value --property MainPID "$1")/status"; }

# expect_working CLAIM SOURCE...
expect_working() {
    PATIENCE=120 expect "$1" /hosts "[.items[].sources[] | select(.state == \"working\" and .reason == null).name]
        | contains($(jq --null-input --compact-output '$ARGS.positional' --args "${@:2}"))"
}

add_drop_in() {
    mkdir -p /run/units/fabricwatch-agent.service.d
    ln -s "/usr/local/share/fabricwatch-agent/drop-ins/$1.conf" /run/units/fabricwatch-agent.service.d
}
