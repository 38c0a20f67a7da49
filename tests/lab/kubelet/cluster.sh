# shellcheck shell=bash
# A whole cluster: the kube lab's API server with its controllers, and the kernel lab's guest as its one node.

# shellcheck source=/dev/null
source "$LAB_ROOT/kube/cluster.sh"

start_cluster() {
    local keys=$TMPDIR/kubernetes common=(--kubeconfig "$KUBECONFIG" --leader-elect=false --secure-port=0)
    ip tuntap add node mode tap
    ip address add 198.51.100.1/24 dev node
    ip link set node up
    ip route add 203.0.113.0/24 via 198.51.100.2
    start_kubernetes 198.51.100.1 --kubelet-preferred-address-types=InternalIP
    kubectl config view --raw --flatten >"$LAB_OUT/kubeconfig"
    LAB_CPUS=1 LAB_MEMORY=4096 LAB_NIC=tap,ifname=node,script=no,downscript=no,model=virtio-net-pci \
        "$LAB_ROOT/kernel/enter" "$LAB_KERNEL" "$LAB_ROOT/kubelet/node" "$LAB_CACHE" >"$LAB_OUT/node.log" 2>&1 &
    kube-scheduler "${common[@]}" >"$LAB_OUT/kube-scheduler.log" 2>&1 &
    kube-controller-manager "${common[@]}" --root-ca-file "$keys/ca.crt" --service-account-private-key-file "$keys/tls.key" \
        --node-monitor-grace-period 10m --flex-volume-plugin-dir "$TMPDIR/plugins" >"$LAB_OUT/kube-controller-manager.log" 2>&1 &
    eventually 900 kubectl wait --for condition=Ready --timeout 5s node/node1 >/dev/null 2>&1 || fail "the node is ready" "$(tail "$LAB_OUT"/{node,kubelet}.log)"
    echo "ok: the node is ready after $SECONDS s"
    kubectl create --filename - <<YAML
{apiVersion: v1, kind: PersistentVolume, metadata: {name: only},
 spec: {capacity: {storage: 20Gi}, accessModes: [ReadWriteOnce], local: {path: /var/lib/volume},
   nodeAffinity: {required: {nodeSelectorTerms: [{matchFields: [{key: metadata.name, operator: In, values: [node1]}]}]}}}}
YAML
}

# install_chart [HELM_OPTION...]: waits for its pods, and points `api` at its Service.
# shellcheck disable=SC2034 # lib/product.sh reads the URL and the tokens.
install_chart() {
    local host=fabricwatch.watch.svc address
    holds "the chart installs $*" release --set image.repository=localhost/fabricwatch "$@"
    address=$(kubectl get service fabricwatch --output 'jsonpath={.spec.clusterIP}')
    # In place of the cluster's DNS.
    [[ -e $HOME/.curlrc ]] || dnsmasq --no-daemon --conf-file=/dev/null --no-resolv --no-hosts --local=/#/ \
        --host-record="$host.cluster.local,$address" >"$LAB_OUT/dnsmasq.log" 2>&1 &
    holds "its server runs" kubectl rollout status --timeout 10m deployment/fabricwatch
    holds "its agent runs" kubectl rollout status --timeout 10m daemonset/fabricwatch-agent
    secret fabricwatch-tls ca.crt >"$TMPDIR/ca.crt"
    printf '%s\n' "resolve = $host:9470:$address" "cacert = $TMPDIR/ca.crt" >"$HOME/.curlrc"
    server_url=https://$host:9470 read_token=$(secret fabricwatch-tokens read) agent_token=$(secret fabricwatch-tokens agent)
}

# A pod's spec whose container runs a script with this machine's programs, the node's network and its devices.
# pod_spec SCRIPT [MEMORY_LIMIT]
pod_spec() {
    jq --null-input --compact-output --arg script "$1" --arg memory "${2:-1Gi}" '{
        restartPolicy: "Never", terminationGracePeriodSeconds: 2, hostNetwork: true, volumes: [{name: "node", hostPath: {path: "/"}}],
        containers: [{name: "main", image: "localhost/busybox:1", command: ["chroot", "/node", "/bin/bash", "-c", $script],
            env: [{name: "PATH", value: "/run/bin:/usr/sbin:/usr/bin:/bin"}], securityContext: {privileged: true},
            resources: {limits: {memory: $memory}, requests: {memory: "16Mi"}}, volumeMounts: [{name: "node", mountPath: "/node"}]}]}'
}

# submit NAMESPACE NAME PODS SCRIPT [MEMORY_LIMIT]: an Indexed Job that fails with its first pod.
submit() {
    kubectl get namespace "$1" >/dev/null 2>&1 || kubectl create namespace "$1"
    kubectl --namespace "$1" create --filename - <<JSON
{"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "$2"}, "spec": {"completionMode": "Indexed",
 "completions": $3, "parallelism": $3, "backoffLimit": 0, "template": {"spec": $(pod_spec "${@:4}")}}}
JSON
}
