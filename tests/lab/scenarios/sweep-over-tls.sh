# shellcheck shell=bash
# A server that is opened beyond loopback speaks TLS. A sweep verifies it by its token, and goes on through a change of token.
# lab: fabric
# variants: minhop
# deadline: 180

server_url=http://0.0.0.0:9470
start_server --plain-http
holds "plain HTTP beyond loopback warns" eventually 30 grep -qs 'WARN serving plain HTTP' "$LAB_OUT/server.log"
kill $!
wait $!

ip address add 192.0.2.1/32 dev lo
start_server
export CURL_CA_BUNDLE=$TMPDIR/fabricwatch.db.ca.crt
# shellcheck disable=SC2034 # lib/product.sh reads it.
server_url=https://192.0.2.1:9470
subnet up 2 2 2
expect "the server answers over TLS" /links '.total == 0'
holds "and does not warn" test "$(grep -c WARN "$LAB_OUT/server.log")" = 0

token() { FABRICWATCH_TOKEN=${admin_token:?} "$LAB_BIN/fabricwatch" token "$@" --server http://127.0.0.1:9470; }

token create --role agent >"$TMPDIR/token"
FABRICWATCH_TOKEN_FILE=$TMPDIR/token start_sweep
expect "the sweep reports over TLS" '/links?health=ok' '.total == 8'

token revoke "$(token list --json | jq -r '.items[] | select(.role == "agent" and .created) | .id')"
holds "its token is refused once revoked" eventually 30 grep -q "401.*$TMPDIR/token" "$LAB_OUT/sweep.log"
unplug node001 1
token create --role agent >"$TMPDIR/token"
expect "it takes up the new one with no restart" '/links?health=down' '.total == 1'
holds "no log holds a token" test "$(cat "$LAB_OUT"/{server,sweep}.log | grep -c fw_agent_)" = 0
