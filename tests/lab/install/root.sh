# shellcheck shell=bash
# A minimal Debian root, from which the checkout cannot be seen.

inside() {
    env -i PATH=/usr/local/bin:/usr/bin:/usr/sbin DEBIAN_FRONTEND=noninteractive "$(command -v chroot)" "$ROOT" "$@"
}

apt_inside() {
    inside apt-get --yes --no-install-recommends "$@" >>"$LAB_OUT/apt.log" 2>&1 || fail "apt-get $*" "$(tail "$LAB_OUT/apt.log")"
}

install_deb() {
    apt_inside install "${@:2}" "/packages/$(basename "$ROOT/packages/$1"_*.deb)"
}

# install_program NAME: in the variant's way. Only a deb can bring in its libraries here.
install_program() {
    if [[ $LAB_VARIANT != deb ]]; then
        apt_inside install ca-certificates
        [[ $1 == fabricwatch ]] || apt_inside install libibverbs1 libelf1
    fi
    case $LAB_VARIANT in
    deb) install_deb "$1" ;;
    rpm) rpm --root "$ROOT" --install --nodeps "$ROOT/packages/$1"-[0-9]*.rpm 2>>"$LAB_OUT/rpm.log" ;;
    tarball) tar -xf "$ROOT/packages/$1"-[0-9]*.tar.gz -C "$ROOT/usr/local" --strip-components 1 --no-overwrite-dir ;;
    cargo) install "$LAB_CACHE/cargo/bin/$1" "$ROOT/usr/local/bin" ;;
    esac
}

# start_unprivileged LOG [VARIABLE=VALUE...] COMMAND...
start_unprivileged() {
    inside setpriv --reuid nobody --regid nogroup --clear-groups env --chdir /tmp "${@:2}" >"$LAB_OUT/$1.log" 2>&1 &
}

# has_files NAME PREFIX: what a user of that package looks for.
has_files() {
    local file files=("share/man/man1/$1.1.gz" "share/bash-completion/completions/$1" "share/zsh/*/_$1"
        "share/fish/vendor_completions.d/$1.fish" "lib/systemd/system/$1.service")
    if [[ $1 == fabricwatch ]]; then
        files+=(share/man/man1/fabricwatch-serve.1.gz share/doc/fabricwatch/docs/{install,reference/api,dev/testing}.md
            share/fabricwatch/{prometheus/rules.yml,grafana/fabricwatch.json,slurm/epilog})
    else
        files+=(lib/systemd/system/fabricwatch-sweep.service share/fabricwatch-agent/drop-ins/{processes,slurm,memory}.conf)
    fi
    for file in "${files[@]}"; do
        [[ -s $(compgen -G "$ROOT$2/$file") ]] || fail "$1 has $2/$file"
    done
    echo "ok: $1 has its manual, completions, units and samples"
}
