# shellcheck shell=bash
# The debs' units are sound, an upgrade keeps the settings, and a purge keeps the data.
# lab: install
# variants: deb
# deadline: 300

settings=$ROOT/etc/fabricwatch
install_deb fabricwatch
install_deb fabricwatch-agent
holds "the server has its user" inside id fabricwatch
holds "the sample config is valid" inside fabricwatch check-config /etc/fabricwatch/config.toml
holds "only root reads the files that hold tokens" test "$(stat -c %a:%u "$settings"/*.env | sort -u)" = 600:0

# verify exits with 0 after a setting that it does not know, so it must also be silent.
verifies() {
    local said
    said=$(systemd-analyze verify --root "$ROOT" --man=no fabricwatch{,-agent,-sweep,-switches,-ufm,-fence}.service 2>&1) && [[ -z $said ]] && return
    echo "$said"
    return 1
}
cp -n /usr/lib/systemd/system/*.target "$ROOT/usr/lib/systemd/system"
holds "the units pass systemd-analyze verify" verifies
drop_ins=$ROOT/etc/systemd/system/fabricwatch-agent.service.d
install -D -m 644 -t "$drop_ins" "$ROOT"/usr/share/fabricwatch-agent/drop-ins/*
holds "so they do with the drop-ins" verifies
printf '[Service]\nProtectEverything=yes\n' >"$drop_ins/misspelt.conf"
prints "a misspelt setting would be noticed" ProtectEverything verifies

for name in fabricwatch fabricwatch-agent; do
    dpkg-deb --raw-extract "$ROOT/packages/$name"_*.deb "$TMPDIR/$name"
    sed -i 's/^Version: .*/&.1/' "$TMPDIR/$name/DEBIAN/control"
    dpkg-deb -Znone --build "$TMPDIR/$name" "$TMPDIR/$name.deb" >/dev/null
done
echo '# ours' | tee -a "$settings"/* >/dev/null
apt_inside install /tmp/fabricwatch{,-agent}.deb
prints "the packages are upgraded" '^(\S+-1\.1 ){2}$' inside dpkg-query --show --showformat "\${Version} " 'fabricwatch*'
holds "every changed setting is kept" test -z "$(grep -Lx '# ours' "$settings"/{config.toml,{server,epilog,agent,sweep}.env})"

install -D /dev/null "$ROOT/var/lib/fabricwatch/fabricwatch.db"
apt_inside purge fabricwatch fabricwatch-agent
holds "a purge removes the programs and settings" test ! -e "$settings" -a ! -e "$ROOT/usr/bin/fabricwatch"
holds "and keeps the database" test -e "$ROOT/var/lib/fabricwatch/fabricwatch.db"
