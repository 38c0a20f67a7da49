# shellcheck shell=bash
# With PostgreSQL, TLS, the sweep, Ingress and Prometheus on, each rendered command starts its program, and they find each other.
# lab: kube
# variants: helm4 helm3
# deadline: 600

start_kubernetes
make_certificate "$TMPDIR/tls" "DNS:${service_host:?}"
export CURL_CA_BUNDLE=$TMPDIR/tls/ca.crt
mkdir -p "$TMPDIR/head/postgres"
"$LAB_ROOT/../../scripts/postgres" start "$TMPDIR/head/postgres"
kubectl create secret generic certificate --from-file="$TMPDIR"/tls/{ca.crt,tls.crt,tls.key}
kubectl create secret generic database --from-literal 'uri=postgres://fabricwatch@localhost/postgres?host=/postgres'

export SUBNET=$TMPDIR/subnet
"$LAB_ROOT/fabric/subnet" up 2 1 2
"$LAB_ROOT/fabric/subnet" run jq --null-input \
    '{sweep: {extraEnv: [("LD_PRELOAD", "IBSIM_SOCKNAME", "SIM_HOST") | {name: ., value: env[.]}]}}' >"$TMPDIR/ibsim.json"

holds "the chart installs with its defaults" release
made=$(tokens)
expect_object "the agent has no privilege, and no probe" daemonset/fabricwatch-agent '.spec.template.spec
    | (.hostPID | not) and all(.containers[]; (.command | index("--no-probe"))
        and (.securityContext | (.privileged | not) and .capabilities == {drop: ["ALL"]}))'
expect_object "SELinux lets it write its spool" daemonset/fabricwatch-agent \
    '.spec.template.spec.containers[0].securityContext.seLinuxOptions == {type: "spc_t"}'
holds "the probe is turned on" release --set agent.privileged=true
expect_object "now it has both" daemonset/fabricwatch-agent '.spec.template.spec
    | .hostPID and all(.containers[]; (.command | index("--no-probe") | not) and .securityContext.privileged)'

holds "everything is turned on" release --values "$LAB_ROOT/kube/everything.yaml" --values "$TMPDIR/ibsim.json"
holds "the tokens are kept" test "$(tokens)" = "$made"
expect_object "two servers take turns to restart, from the image named" deployment/fabricwatch \
    '.spec | .replicas == 2 and .strategy.type == "RollingUpdate" and .template.spec.containers[0].image == "fabricwatch:20260131"'
for name in fabricwatch fabricwatch-sweep; do
    expect_object "$name is not privileged" "deployment/$name" 'all(.spec.template.spec.containers[]; .securityContext.privileged | not)'
done
expect_object "agents get neither the server's key nor another role's token" daemonset/fabricwatch-agent \
    '[.spec.template.spec.volumes[].secret | values | .items[].key] | sort == ["agent", "ca.crt"]'

start_server_pod
expect "the server has its settings" /receivers 'any(.items[]; .name == "on-call")'
start_host node1
# ibsim's shim writes into the working folder.
WORKDIR=/state start_pod deployment/fabricwatch-sweep
expect "the sweep finds the subnet" '/links?health=ok&host=node001' '.total == 1'
prints "the data is in PostgreSQL" '^1$' psql --host "$TMPDIR/head/postgres" --username fabricwatch --tuples-only --no-align postgres \
    --command "SELECT count(*) FROM hosts WHERE name = 'node1'"
prints "where a command in the pod finds it" '^Wrote' exec_in_pod deployment/fabricwatch fabricwatch backup /tmp/backup.db

prints "the server knows of its series store" '^fabricwatch_series_store_up' scrape
prints "the ServiceMonitor leads to the metrics" '^fabricwatch_lease_held' scrape
expect_object "the Ingress has the URL's host and path" ingress/fabricwatch '.spec | .tls[0].hosts == ["cluster.example"]
    and (.rules[0] | .host == "cluster.example" and (.http.paths[0] | .path == "/watch" and .backend.service == {name: "fabricwatch", port: {number: 9470}}))'
server_url=${server_url:?}/watch expect "the server answers under that path" '/ports?host=node1' '.total == 1'
shipped=$(kubectl create --dry-run=client --output jsonpath='{.spec}' --filename - <<YAML
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata: {name: shipped}
spec:
$(sed 's/^/  /' "$LAB_ROOT/../../deploy/prometheus/rules.yml")
YAML
)
expect_object "the PrometheusRule is deploy/prometheus/rules.yml" prometheusrule/fabricwatch ".spec == $shipped"

holds "it goes back to SQLite" release --reset-values
expect_object "where the old server ends before the new one starts" deployment/fabricwatch '.spec | .replicas == 1 and .strategy == {type: "Recreate"}'
holds "everything is turned on again" release --values "$LAB_ROOT/kube/everything.yaml"
holds "it uninstalls" helm uninstall fabricwatch
prints "and leaves only SQLite's volume" '^persistentvolumeclaim/fabricwatch$' objects
