# shellcheck shell=bash
# The chart as released is installed, upgraded, uninstalled and installed anew, and no step loses a job or locks an agent out.
# lab: kube
# variants: helm4 helm3
# deadline: 600

start_kubernetes
CHART=$LAB_ROOT/kube/fabricwatch-0.1.0.tgz holds "chart 0.1.0 installs" release
made=$(tokens)
holds "it makes three tokens, all different" jq --exit-status '[.admin, .agent, .read | select(length >= 32)] | unique | length == 3' <<<"$made"
start_server_pod
begin_job 7 solver node1
stop_pod deployment/fabricwatch

holds "it upgrades with its old values" release --reuse-values
certificates=$(secret fabricwatch-tls ca.crt && secret fabricwatch-tls tls.crt)
holds "and with the new defaults" release --reset-values --set agent.interval=1s
holds "the CA and the certificate are kept" test "$(secret fabricwatch-tls ca.crt && secret fabricwatch-tls tls.crt)" = "$certificates"
holds "a name, an Ingress and a ServiceMonitor are added" release --reuse-values --set 'tls.extraNames={192.0.2.7}' \
    --set serviceMonitor.enabled=true,ingress.enabled=true,server.externalUrl=https://cluster.example
holds "the same CA signs for the new names" openssl verify -CAfile <(echo "$certificates" | openssl x509) \
    -verify_ip 192.0.2.7 -verify_hostname cluster.example <(secret fabricwatch-tls tls.crt)
expect_object "ingress-nginx is told to verify the server" ingress/fabricwatch '.metadata.annotations
    | with_entries(.key |= ltrimstr("nginx.ingress.kubernetes.io/")) | contains({"backend-protocol": "HTTPS",
        "proxy-ssl-verify": "on", "proxy-ssl-secret": "watch/fabricwatch-tls", "proxy-ssl-name": "fabricwatch.watch.svc"})'
holds "the tokens are kept" test "$(tokens)" = "$made"
start_server_pod
expect "so is the job" /jobs/7 '.name == "solver"'
prints "a command in the pod finds the database" '^Wrote' exec_in_pod deployment/fabricwatch fabricwatch backup /tmp/backup.db
holds "the server speaks TLS" test "${server_url:?}" = "https://${service_host:?}:9470"
prints "a command in the pod verifies it" '^Hosts' exec_in_pod deployment/fabricwatch fabricwatch status --token-file /etc/fabricwatch/tokens/read
holds "the CA's key is not in the pod" exec_in_pod deployment/fabricwatch /usr/bin/test ! -e /etc/fabricwatch/tls/ca.key
prints "the ServiceMonitor leads to the metrics" '^fabricwatch_lease_held' scrape
TOKEN=$(secret fabricwatch-metrics metrics) refused "with a token that opens no job" 403 api GET /jobs/7
start_host node1
expect "the agent leaves the probe off" /hosts 'any(.items[0].sources[]; .name == "probe" and .state == "off")'
holds "the server stays within the restricted Pod Security level" admit deployment/fabricwatch restricted
stop_pod daemonset/fabricwatch-agent
stop_pod deployment/fabricwatch

holds "it rolls back" helm rollback fabricwatch 1
holds "and upgrades again" release
holds "the tokens are still kept" test "$(tokens)" = "$made"

holds "TLS is turned off" release --set tls.enabled=false
start_server_pod
holds "the server speaks plain HTTP" test "$server_url" = "http://$service_host:9470"
start_host node2
stop_pod deployment/fabricwatch

holds "it uninstalls" helm uninstall fabricwatch
prints "and leaves only the volume" '^persistentvolumeclaim/fabricwatch$' objects
holds "it installs over that volume" release
holds "with new tokens" test "$(tokens)" != "$made"
start_server_pod
expect "which open the old database" /jobs/7 '.name == "solver"'
TOKEN=$(jq --raw-output '.read | @base64d' <<<"$made") refused "as the old ones do not" 401 api GET /jobs
