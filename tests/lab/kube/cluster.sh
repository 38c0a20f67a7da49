# shellcheck shell=bash
# A real API server with no controllers and no kubelet, and the release "fabricwatch" in its namespace "watch".

chart=$LAB_ROOT/../../helm/fabricwatch

# make_certificate FOLDER ALTERNATIVE_NAME: tls.crt and tls.key, signed by a new ca.crt.
make_certificate() (
    mkdir -p "$1" && cd "$1" || exit
    new=(openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2)
    "${new[@]}" -subj /CN=lab-ca -keyout ca.key -out ca.crt
    "${new[@]}" -subj /CN=lab -keyout tls.key -out tls.crt -CA ca.crt -CAkey ca.key \
        -addext "subjectAltName=$2" -addext basicConstraints=CA:FALSE
) 2>>"$LAB_OUT/openssl.log"

# start_kubernetes [ADDRESS [API_SERVER_OPTION...]]
start_kubernetes() {
    local keys=$TMPDIR/kubernetes ip=${1:-127.0.0.1} options=("${@:2}")
    local address=https://$ip:6443
    (($#)) || options=(--endpoint-reconciler-type=none)
    make_certificate "$keys" "IP:$ip,IP:203.0.113.1"
    echo 'lab-token,lab,lab,system:masters' >"$keys/users"
    install -m 600 /dev/stdin "$KUBECONFIG" <<YAML
{apiVersion: v1, kind: Config, current-context: lab,
 contexts: [{name: lab, context: {cluster: lab, user: lab, namespace: watch}}],
 clusters: [{name: lab, cluster: {server: "$address", certificate-authority: "$keys/ca.crt"}}],
 users: [{name: lab, user: {token: lab-token}}]}
YAML
    etcd --unsafe-no-fsync --data-dir "$TMPDIR/etcd" >"$LAB_OUT/etcd.log" 2>&1 &
    kube-apiserver --etcd-servers=http://127.0.0.1:2379 --{bind,advertise}-address="$ip" --authorization-mode=RBAC "${options[@]}" \
        --{tls-cert,service-account-key}-file="$keys/tls.crt" --token-auth-file="$keys/users" --service-account-issuer="$address" \
        --{tls-private,service-account-signing}-key-file="$keys/tls.key" \
        --service-cluster-ip-range=203.0.113.0/25 --allow-privileged >"$LAB_OUT/kube-apiserver.log" 2>&1 &
    eventually 180 kubectl get --raw /readyz >/dev/null 2>&1 || fail "the API server starts" "$(tail "$LAB_OUT/kube-apiserver.log")"
    {
        kubectl create namespace watch
        kubectl create serviceaccount default
        kubectl create --filename "$LAB_ROOT/kube/prometheus-kinds.yaml"
        eventually 60 kubectl get servicemonitors,prometheusrules
    } >"$LAB_OUT/kubectl.log" 2>&1
}

# [CHART=PATH] release [HELM_OPTION...]: installs or upgrades.
release() { helm upgrade --install fabricwatch "${CHART:-$chart}" --set image.repository=fabricwatch "$@"; }

render() { helm template fabricwatch "$chart" --set image.repository=fabricwatch "$@"; }

# refused CLAIM REGEX COMMAND...: it fails, and says why.
refused() {
    ! "${@:3}" >"$TMPDIR/refusal" 2>&1 || fail "$1" "it succeeded"
    prints "$1" "$2" cat "$TMPDIR/refusal"
}

# expect_object CLAIM KIND/NAME JQ_CONDITION: as the API server stored it.
expect_object() {
    kubectl get "$2" --output json >"$TMPDIR/object"
    jq --exit-status "$3" "$TMPDIR/object" >/dev/null || fail "$1" "$2 does not meet: $3" "$(<"$TMPDIR/object")"
    echo "ok: $1"
}

# secret NAME KEY
secret() { kubectl get secret "$1" --output json | jq --exit-status --join-output --arg key "$2" '.data[$key] // empty | @base64d'; }

tokens() { kubectl get secret fabricwatch-tokens --output json | jq --exit-status --compact-output .data; }

objects() {
    kubectl get --output name --selector app.kubernetes.io/instance=fabricwatch \
        deployments,daemonsets,services,secrets,serviceaccounts,clusterroles,clusterrolebindings,pvc,pdb,ingresses,servicemonitors,prometheusrules | sed 's/\.[^/]*//' | xargs
}

# admit KIND/NAME LEVEL: offers the workload's pod to a namespace that enforces that Pod Security level.
admit() {
    kubectl label --overwrite namespace watch "pod-security.kubernetes.io/enforce=$2"
    kubectl get "$1" --output json | jq '.spec.template | .apiVersion = "v1" | .kind = "Pod" | .metadata.name = "offered"' |
        kubectl create --dry-run=server --filename -
}

# expect_event CLAIM NAMESPACE KIND/NAME REGEX: `kubectl describe` comes to show such a line.
expect_event() {
    # shellcheck disable=SC2317 # eventually calls it.
    shows_event() { kubectl --namespace "$2" describe "$3" | tee "$TMPDIR/described" | grep -E -- "$4" >/dev/null; }
    eventually "${PATIENCE:-60}" shows_event "$@" || fail "$1" "$(<"$TMPDIR/described")"
    echo "ok: $1"
}
