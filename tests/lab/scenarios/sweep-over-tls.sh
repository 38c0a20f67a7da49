# shellcheck shell=bash
# A server that is opened beyond loopback warns until it has a certificate. A sweep then goes on through a change of token.
# lab: fabric
# variants: minhop
# deadline: 180

server_url=http://0.0.0.0:9470
start_server
holds "plain HTTP beyond loopback warns" eventually 30 grep -qs 'WARN serving plain HTTP' "$LAB_OUT/server.log"
kill $!
wait $!

export FABRICWATCH_CA_FILE=$TMPDIR/cert CURL_CA_BUNDLE=$TMPDIR/cert
openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=head -addext subjectAltName=IP:127.0.0.1 \
    -addext basicConstraints=critical,CA:FALSE -keyout "$TMPDIR/key" -out "$TMPDIR/cert" 2>/dev/null
start_server --tls-cert "$TMPDIR/cert" --tls-key "$TMPDIR/key"
server_url=https://127.0.0.1:9470
subnet up 2 2 2
expect "the server answers over TLS" /links '.total == 0'
holds "and does not warn" test "$(grep -c WARN "$LAB_OUT/server.log")" = 0

token() { FABRICWATCH_TOKEN=${admin_token:?} "$LAB_BIN/fabricwatch" token "$@" --server "$server_url"; }

token create --role agent >"$TMPDIR/token"
FABRICWATCH_TOKEN_FILE=$TMPDIR/token start_sweep
expect "the sweep reports over TLS" '/links?health=ok' '.total == 8'

token revoke "$(token list --json | jq -r '.items[] | select(.role == "agent" and .created) | .id')"
holds "its token is refused once revoked" eventually 30 grep -q "401.*$TMPDIR/token" "$LAB_OUT/sweep.log"
unplug node001 1
token create --role agent >"$TMPDIR/token"
expect "it takes up the new one with no restart" '/links?health=down' '.total == 1'
holds "no log holds a token" test "$(cat "$LAB_OUT"/{server,sweep}.log | grep -c fw_agent_)" = 0
