# shellcheck shell=sh
# What the deb's and the rpm's scripts do. Nothing is enabled or started: nodes install the server's package for its commands.

add_server_user() {
    getent passwd fabricwatch >/dev/null ||
        useradd --system --user-group --home-dir /var/lib/fabricwatch --shell /usr/sbin/nologin fabricwatch
}

# after_install PACKAGE UNIT...
after_install() {
    [ "$1" != fabricwatch ] || add_server_user
    shift
    # An image that is being built has no running systemd.
    if [ -d /run/systemd/system ]; then
        systemctl daemon-reload || true
        systemctl try-restart "$@" || true
    fi
}

# before_removal UNIT...
before_removal() {
    if [ -d /run/systemd/system ]; then
        systemctl stop "$@" || true
    fi
    if command -v systemctl >/dev/null; then
        systemctl disable "$@" || true
    fi
}
