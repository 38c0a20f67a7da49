# shellcheck shell=bash
# Starts what the API server holds, on a made-up node, and reaches the server as its Service and Secret say.

declare -A pods
service_host=fabricwatch.watch.svc

# [NODE=NAME] [WORKDIR=DIR] start_pod KIND/NAME
start_pod() {
    "$LAB_ROOT/kube/run-pod" "$1" "${NODE:-head}" >>"$LAB_OUT/${1//\//-}.log" 2>&1 &
    pods[$1]=$!
}

# exec_in_pod KIND/NAME COMMAND...
exec_in_pod() { "$LAB_ROOT/kube/run-pod" "$1" head "${@:2}"; }

# stop_pod KIND/NAME
stop_pod() {
    kill "${pods[$1]}"
    wait "${pods[$1]}" || fail "$1 stops cleanly" "$(tail "$LAB_OUT/${1//\//-}.log")"
}

# shellcheck source=/dev/null
source "$LAB_ROOT/alerting/hosts.sh"
# For start_host, which makes the node's sysfs.
start_agent() { NODE=$1 start_pod daemonset/fabricwatch-agent; }

# Starts the server, waits as each of its probes would, and points `api` at it.
# shellcheck disable=SC2034 # lib/product.sh reads the tokens.
start_server_pod() {
    local probe url probes
    # curl reads this file, and so finds the Service.
    kubectl get service fabricwatch --output json |
        jq --raw-output --arg host "$service_host" '.spec.ports[] | "connect-to = \($host):\(.port):127.0.0.1:\(.targetPort | numbers // "")"' \
            >"$HOME/.curlrc"
    ! secret fabricwatch-tls ca.crt >"$TMPDIR/ca.crt" 2>/dev/null || echo "cacert = $TMPDIR/ca.crt" >>"$HOME/.curlrc"
    start_pod deployment/fabricwatch
    probes=$(kubectl get deployment fabricwatch --output json | jq --exit-status --raw-output '.spec.template.spec.containers[0]
        | .ports as $ports | to_entries[] | select(.key | endswith("Probe")) | .key as $probe | .value.httpGet | .port as $port
        | "\($probe) \(.scheme | ascii_downcase)://127.0.0.1:\($ports[] | select(.name == $port or .containerPort == $port).containerPort)\(.path)"')
    while read -r probe url; do
        # A kubelet does not check the certificate either.
        eventually 60 curl --silent --fail --insecure --output /dev/null "$url" ||
            fail "the server passes its $probe at $url" "$(tail "$LAB_OUT/deployment-fabricwatch.log")"
        echo "ok: the server passes its $probe"
        server_url=${url%%:*}://$service_host:9470
    done <<<"$probes"
    agent_token=$(secret fabricwatch-tokens agent)
    read_token=$(secret fabricwatch-tokens read)
}

# Asks for what the ServiceMonitor names, with the token and the CA that it names.
scrape() {
    local endpoint port
    endpoint=$(kubectl get servicemonitor fabricwatch --output json |
        jq '(.spec.selector.matchLabels | to_entries | map("\(.key)=\(.value)") | join(",")) as $selector | .spec.endpoints[0] + {$selector}')
    field() { jq --exit-status --raw-output "$1" <<<"$endpoint"; }
    port=$(kubectl get services --selector "$(field .selector)" --output json |
        jq --exit-status --arg name "$(field .port)" '.items[].spec.ports[] | select(.name == $name).port')
    secret "$(field .tlsConfig.ca.secret.name)" "$(field .tlsConfig.ca.secret.key)" >"$TMPDIR/scrape.crt"
    curl --silent --show-error --fail --cacert "$TMPDIR/scrape.crt" \
        --oauth2-bearer "$(secret "$(field .authorization.credentials.name)" "$(field .authorization.credentials.key)")" \
        "$(field .scheme)://$(field .tlsConfig.serverName):$port$(field .path)"
}
