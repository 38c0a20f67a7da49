# shellcheck shell=bash
# The real server and agents, and the calls that a scheduler makes. The lab's own network namespace holds them all.

server_url=http://127.0.0.1:9470
admin_token=lab-admin-token-0123456789
agent_token=lab-agent-token-0123456789
read_token=lab-read-token-0123456789
declare -A job_fields

# [TOKEN=TOKEN] api METHOD ROUTE [CURL_OPTION...]
api() {
    local token=$agent_token
    [[ $1 != GET ]] || token=$read_token
    curl --silent --show-error --fail-with-body --max-time 30 --request "$1" \
        --header "Authorization: Bearer ${TOKEN:-$token}" "${@:3}" "$server_url/api/v1$2"
}

# quick_get ROUTE: for timing, since curl takes long to start under emulation.
quick_get() {
    local address=${server_url#http://} answer
    {
        printf 'GET /api/v1%s HTTP/1.0\r\nAuthorization: Bearer %s\r\n\r\n' "$1" "$read_token" >&3
        read -r -d '' -t 30 answer <&3 || true
    } 3<>"/dev/tcp/${address/://}"
    echo "${answer#*$'\r\n\r\n'}"
}

# start_server [OPTION...]
start_server() {
    FABRICWATCH_ADMIN_TOKEN=$admin_token FABRICWATCH_AGENT_TOKEN=$agent_token FABRICWATCH_READ_TOKEN=$read_token \
        "$LAB_BIN/fabricwatch" serve --listen "${server_url#http://}" --database "sqlite://$TMPDIR/fabricwatch.db" "$@" \
        >"$LAB_OUT/server.log" 2>&1 &
}

# start_fence OPTION...: with a token of its own.
start_fence() {
    local token
    token=$(TOKEN=$admin_token api POST /tokens --json '{"role": "fence"}' | jq --raw-output .token)
    FABRICWATCH_TOKEN=$token "$LAB_BIN/fabricwatch" fence --server "$server_url" "$@" >>"$LAB_OUT/fence.log" 2>&1 &
}

# [WITHOUT=CAPABILITY] [INTERVAL=TIME] start_agent HOST [OPTION...]
start_agent() {
    FABRICWATCH_TOKEN=$agent_token ${WITHOUT:+setpriv --bounding-set "-$WITHOUT"} \
        "$LAB_BIN/fabricwatch-agent" --server "$server_url" --hostname "$1" \
        --state-dir "$TMPDIR/agent-$1" --interval "${INTERVAL:-2s}" "${@:2}" >"$LAB_OUT/agent-$1.log" 2>&1 &
}

# as_agent HOST COMMAND [OPTION...]: runs doctor or check with that host's settings.
as_agent() {
    FABRICWATCH_TOKEN=$agent_token "$LAB_BIN/fabricwatch-agent" "${@:2}" \
        --server "$server_url" --hostname "$1" --state-dir "$TMPDIR/agent-$1"
}

now() {
    date --utc +%FT%T.%3NZ
}

job_log() {
    echo "$LAB_OUT/job-$1.log"
}

# put_job ID ENDED EXIT_CODE: the last two in JSON.
put_job() {
    api PUT "/jobs/$1" --json "{${job_fields[$1]}, \"ended\": $2, \"exit_code\": $3}" >"$TMPDIR/answer" ||
        fail "the server takes job $1" "$(<"$TMPDIR/answer")"
}

# begin_job ID NAME HOSTLIST
begin_job() {
    job_fields[$1]="\"name\": \"$2\", \"user\": \"lab\", \"nodes\": \"$3\", \"started\": \"$(now)\""
    put_job "$1" null null
}

# end_job ID EXIT_CODE
end_job() {
    put_job "$1" "\"$(now)\"" "$2"
    echo "job $1 exited with $2"
}
