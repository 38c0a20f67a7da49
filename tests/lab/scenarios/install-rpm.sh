# shellcheck shell=bash
# The rpms ask for nothing that RHEL 8 lacks, and the check that guards this can fail.
# lab: install
# variants: rpm
# deadline: 120

query() { rpm --query --package "${@:2}" "$ROOT/packages/$1"-[0-9]*.rpm; }

# requirements NAME: less glibc up to 2.28, and the features of rpm 4.14.
requirements() {
    query "$1" --requires |
        grep -vE '^(lib(c|m|dl|rt|pthread|util)\.so|ld-linux)[^(]*\((GLIBC_2\.([0-9]|1[0-9]|2[0-8])(\.[0-9]+)?)?\)' |
        grep -vE '^(rpmlib\((CompressedFileNames|FileDigests|PayloadFilesHavePrefix)\)|config\(|rtld\(|/bin/sh$)' |
        sed 's/(.*//' | LC_ALL=C sort -u | xargs
}

prints "the server needs no RDMA library" '^ca-certificates shadow-utils$' requirements fabricwatch
prints "the agent needs three libraries" '^libelf.so.1 libibverbs.so.1 libz.so.1$' requirements fabricwatch-agent
prints "and recommends the sweep's" '^libibumad$' query fabricwatch-agent --recommends

settings() {
    query "$1" --queryformat '[%{FILENAMES}:%{FILEMODES:octal}:%{FILEUSERNAME}:%{FILEFLAGS:fflags}\n]' |
        sed -n 's|^/etc/fabricwatch/||p' | xargs
}
prints "the server's settings are never replaced, and tokens are private" \
    '^config.toml:100644:root:cn epilog.env:100600:root:cn fence.env:100600:root:cn server.env:100600:root:cn$' settings fabricwatch
prints "so are the agent's" '^agent.env:100600:root:cn sweep.env:100600:root:cn switches.env:100600:root:cn ufm.env:100600:root:cn$' settings fabricwatch-agent

install_program fabricwatch
install_program fabricwatch-agent
holds "the server has its user" inside id fabricwatch
holds "both can be removed" rpm --root "$ROOT" --erase fabricwatch fabricwatch-agent
holds "and leave nothing" test -z "$(find "$ROOT"/{usr,etc} -name '*fabricwatch*')"

check=$LAB_ROOT/../../packaging/check-binary
refuses() { ! "$check" "$@" 2>&1 || echo accepted >"$TMPDIR/accepted"; }
prints "a program built for Debian 12 is refused for its glibc" 'newer than 2\.28' refuses /bin/true
prints "so is one with an RDMA library that was not named" 'needs libibverbs' refuses "$LAB_BIN/fabricwatch-agent"
holds "each with a failing status" test ! -e "$TMPDIR/accepted"
