# shellcheck shell=bash disable=SC2154
# Each limit of docs/reference/limits.md that a request can reach: at a quarter, at the limit, and just past it.
# LIMITS is a pattern for the names to try.

MIB=$((1 << 20))
CAP_MIB=3072 CAP_SECONDS=120
STARTED=2026-01-01T00:00:00Z
# shellcheck source=tests/bench/limit-inputs.sh
source "$BENCH_PROJECT/tests/bench/limit-inputs.sh"

# send METHOD PATH [FILE]: sets `status`, and keeps the answer in `answer`. With no stated length the server must count.
send() {
    status=$(curl --silent --globoff --noproxy '*' --max-time $((4 * CAP_SECONDS)) --output answer \
        --write-out '%{http_code}' --header "Authorization: Bearer $FABRICWATCH_TOKEN" --header Expect: \
        --request "$1" ${3:+--upload-file -} "$url/$2" <"${3:-/dev/null}" || true)
}

accepted() { send "$@" && [[ $status == [23]* ]]; }

# attempt STEPS SIZE: on a fresh server under the caps, prints the last status, and the server's CPU seconds and peak MiB.
attempt() (
    # A subshell inherits no trap.
    trap clean_up EXIT
    rm -f bench.db* bench.log
    start_server
    prlimit --pid "$server" --data=$((CAP_MIB * MIB)) --cpu=$CAP_SECONDS --core=0
    "$1" "$2" || true
    cp answer last-answer
    echo "$status" "$(awk -v tick="$(getconf CLK_TCK)" '{ print ($14 + $15) / tick }' "/proc/$server/stat")" \
        "$(awk '/^VmHWM/ { print int($2 / 1024) }' "/proc/$server/status")"
)

is_chosen() { [[ $1 =~ ${LIMITS:-.} ]]; }

# bound STEPS LIMIT CAUSE: the limit itself is taken, and one more is refused with words that match CAUSE.
bound() {
    is_chosen "$1" || return 0
    read -r status seconds mib <<<"$(attempt "$1" "$2")"
    check "$1 at $2: $status in $seconds s of CPU and $mib MiB" grep -q '^[23]' <<<"$status"
    local past_status past_seconds past_mib
    read -r past_status past_seconds past_mib <<<"$(attempt "$1" $(($2 + 1)))"
    check "  past it: $past_status in $past_seconds s and $past_mib MiB" grep -qE "^4.*$3" \
        <<<"$past_status $(tr -d '\n' <last-answer)"
    at_most "  seconds to refuse, with 0.01 added" "$(plus "$past_seconds" 0.01)" "$(plus "$seconds" "$seconds" 0.5)"
}

plus() { printf '%s\n' "$@" | awk '{ sum += $1 } END { print sum }'; }

# grows STEPS LIMIT CAUSE: also, four times the input takes about four times as much at most. Its square would be 16.
grows() {
    is_chosen "$1" || return 0
    bound "$@"
    local small_status small_seconds small_mib
    read -r small_status small_seconds small_mib <<<"$(attempt "$1" $(($2 / 4)))"
    check "  a quarter of it is taken" grep -q '^[23]' <<<"$small_status"
    at_most "  CPU over that of a quarter" "$(ratio "$seconds" "$(plus "$small_seconds" 0.1)")" 10
    at_most "  memory over that of a quarter" "$(ratio "$mib" "$small_mib")" 5
}

put_job() { echo "{\"started\": \"$STARTED\", $1}" >job && accepted PUT "api/v1/jobs/${2:-1}" job; }
judge() { accepted GET api/v1/jobs/1/diagnosis && accepted GET jobs/1; }
post() { cat >body && accepted POST "$1" body; }
import() { post api/v1/topology; }
small_site() { import < <(cabling_list 16); }

log_bytes() {
    put_job '"nodes": "n[1-4]"' && post api/v1/jobs/1/log < <(failed_job_output "$1") && judge
}
# A job that is past its limit still takes output, and gives up the middles of its files.
kept_error_bytes() {
    put_job '"nodes": "n[1-4]"' || return
    local part
    for ((part = 0; part < $1 / (4 * MIB); part++)); do
        post "api/v1/jobs/1/log?source=rank$part" < <(errors $((4 * MIB))) || return
    done
    judge
}
excerpt_bytes() { post api/v1/diagnose < <(excerpts $(($1 / 6)) | padded_to "$1"); }
topology_bytes() { import < <(tables_with_names "$1" | padded_to "$1"); }
table_entries() { import < <(sparse_tables "$1"); }
listed_cables() { import < <(cabling_list "$1") && accepted GET api/v1/topology; }
discovered_cables() { import < <(ibnetdiscover_ports "$1") && accepted GET api/v1/topology; }
node_names() { import < <(name_map "$1"); }
lldp_lines() { post 'api/v1/topology?host=n1' < <(lldp_json "$1"); }
upload_bytes() { post api/v1/ingest < <(upload "$1" | padded_to "$1") && accepted GET api/v1/links; }
storm_bytes() { post api/v1/ingest < <(storm "$1" | padded_to "$1") && accepted GET api/v1/links; }
label_bytes() { small_site && post api/v1/cable-labels < <(labels "$1" | padded_to "$1"); }
job_bytes() { job_with_steps "$1" | padded_to "$1" >job && accepted PUT api/v1/jobs/1 job && judge; }
folded_hosts() { put_job "\"nodes\": \"n[1-$1]$(repeated 240 '[1]')\"" && judge; }
unfolded_hosts() {
    put_job "\"nodes\": \"$(seq --format 'n%.0f' --separator , "$1")\"" && judge &&
        accepted GET "api/v1/jobs?host=m[1-$(($1 - 1))]"
}
silenced_hosts() { small_site && post api/v1/silences <<<"{\"hosts\": \"n[1-$1]\", \"for\": \"1h\"}"; }
silenced_switches() {
    small_site && post api/v1/silences <<<"{\"switches\": [$(repeated $(($1 - 1)) '"leaf0",')\"leaf0\"], \"for\": \"1h\"}"
}
silence_days() { small_site && post api/v1/silences <<<"{\"hosts\": \"n1\", \"for\": \"$1d\"}"; }
host_name_bytes() { put_job "\"nodes\": \"$(repeated "$1" n)\""; }
job_id_bytes() { put_job '"nodes": "n1"' "$(repeated "$1" 7)"; }
job_name_bytes() { put_job "\"nodes\": \"n1\", \"name\": \"$(repeated "$1" x)\""; }
ruling() { put_job '"nodes": "n1", "ended": "2026-01-01T01:00:00Z"' && cat >body && accepted PUT api/v1/jobs/1/ruling body; }
note_bytes() { ruling <<<"{\"verdict\": \"node\", \"note\": \"$(repeated "$1" x)\"}"; }
note_body_bytes() { ruling < <(echo '{"verdict": "node", "note": "x"}' | padded_to "$1"); }
token_body_bytes() { post api/v1/tokens < <(echo '{"name": "a", "role": "read"}' | padded_to "$1"); }
token_name_bytes() { post api/v1/tokens <<<"{\"name\": \"$(repeated "$1" x)\", \"role\": \"read\"}"; }
login_bytes() { post login < <(echo -n "token=$FABRICWATCH_TOKEN&rest=" | padded_to "$1"); }
page_items() { accepted GET "api/v1/links?limit=$1"; }
search_bytes() { accepted GET "search?q=$(repeated "$1" x)"; }
range_days() { accepted GET "fabric?range=$1d"; }

check_config() { prlimit --data=$((CAP_MIB * MIB)) --cpu=2 "$BENCH_BIN/fabricwatch" check-config /dev/stdin 2>&1 || true; }
says() { grep -q "$1" <<<"$2"; }

grows log_bytes $((512 * MIB)) '512 MiB'
if is_chosen kept_error_bytes; then
    read -r status seconds mib <<<"$(attempt kept_error_bytes $((64 * MIB)))"
    check "kept_error_bytes at four times the limit: $status in $seconds s of CPU and $mib MiB" grep -q '^[23]' <<<"$status"
fi
grows excerpt_bytes $((24 * MIB)) '24 MiB'
grows topology_bytes $((512 * MIB)) '512 MiB'
grows table_entries 200000000 '200000000 entries'
grows listed_cables 500000 '500000 cables'
grows discovered_cables 500000 '500000 cables'
grows node_names 1000000 '1000000 names'
grows lldp_lines 100000 '100000 lines'
grows upload_bytes $((64 * MIB)) '64 MiB'
grows storm_bytes $((64 * MIB)) '64 MiB'
grows label_bytes $((16 * MIB)) '16 MiB'
grows job_bytes $((16 * MIB)) '16 MiB'
grows folded_hosts 100000 '100000 hosts'
grows unfolded_hosts 100000 '100000 hosts'
grows silenced_hosts 100000 '100000 hosts'
grows silenced_switches 10000 '10000 switches'
bound silence_days 90 '90 days'
bound host_name_bytes 255 '255 characters'
bound job_id_bytes 255 '255 bytes'
bound job_name_bytes 4096 '4096 bytes'
bound note_bytes 4096 '4096 bytes'
bound note_body_bytes $MIB '1 MiB'
bound token_body_bytes 4096 '4 KiB'
bound token_name_bytes 100 '100'
bound login_bytes 65536 '64 KiB'
bound page_items 1000 'at most 1000'
bound search_bytes 4096 '4096 bytes'
bound range_days 400 '400 days'
if is_chosen settings; then
    check "settings of 1 MiB are taken" says 'no fault' "$(echo '[thresholds]' | padded_to $MIB | check_config)"
    check "  endless ones are refused" says '1 MiB' "$(check_config </dev/zero)"
    check "100 receivers are taken" says 'no fault' "$(receivers 100 | check_config)"
    check "  101 are refused" says '100 receivers' "$(receivers 101 | check_config)"
fi
