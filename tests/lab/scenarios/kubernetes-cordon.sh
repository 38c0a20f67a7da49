# shellcheck shell=bash
# With the chart's rights, a bad link cordons its node, which is then released. An admin's cordon is left alone.
# lab: kube
# variants: helm4
# deadline: 600

start_kubernetes
for node in node1 node2; do
    kubectl create --filename - <<<"{\"apiVersion\": \"v1\", \"kind\": \"Node\", \"metadata\": {\"name\": \"$node\"}}"
done
printf 'fence: {enabled: true}\nserver: {config: "[fence]\\nmode = %s\\nafter = %s"}\n' "'on'" "'3s'" >"$TMPDIR/values.yaml"
holds "the chart installs" release --values "$TMPDIR/values.yaml"
start_server_pod
start_pod deployment/fabricwatch-fence
prints "the fence cannot delete nodes" '^no$' kubectl auth can-i delete nodes --as system:serviceaccount:watch:fabricwatch-fence
prints "and the server cannot cordon" '^no$' kubectl auth can-i patch nodes --as system:serviceaccount:watch:fabricwatch
start_host node1
start_host node2
is_node() { kubectl get node "$1" --output json | jq --exit-status "$2" >/dev/null; }

kubectl cordon node2
set_link node1 down
holds "the node is cordoned, and the reason names the incident" \
    eventually 60 is_node node1 '.spec.unschedulable and (.metadata.annotations["fabricwatch/reason"] | test("incident 1: Link node1"))'
# With no topology, links that go down within seconds of each other are one incident.
sleep 30
set_link node2 down
expect "an admin's cordon is left alone" /drains '[.items[] | "\(.host) \(.state)"] | sort == ["node1 drained", "node2 left_alone"]'
TOKEN=$(secret fabricwatch-tokens admin) api DELETE /drains/1 >/dev/null
holds "the node is released" eventually 60 is_node node1 '(.spec.unschedulable | not) and .metadata.annotations["fabricwatch/reason"] == null'
holds "and the admin's stays as it was" is_node node2 '.spec.unschedulable and .metadata.annotations["fabricwatch/reason"] == null'
