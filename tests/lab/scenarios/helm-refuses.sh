# shellcheck shell=bash
# Values that could not work are refused by name, before anything is installed.
# lab: kube
# variants: helm4 helm3
# deadline: 120

holds "the chart passes helm lint" helm lint --strict "${chart:?}" --set image.repository=fabricwatch
holds "also with everything on" helm lint --strict "$chart" --values "$LAB_ROOT/kube/everything.yaml"
refused "several servers on SQLite" 'server.replicas' render --set server.replicas=2
refused "also when the PostgreSQL values are removed" 'server.replicas' render --set server.replicas=2,server.postgresql=null
prints "on PostgreSQL they are taken" 'replicas: 2' render --set server.replicas=2,server.postgresql.existingSecret=database
refused "a misspelt value" 'priviliged' render --set agent.priviliged=true
refused "a word for a switch" 'agent.privileged' render --set-string agent.privileged=false
refused "an interval with no unit" 'agent.interval' render --set agent.interval=5
refused "a tag that YAML has rounded" 'image.tag' render --values - <<<'image: {tag: 1.10}'
refused "no image" 'set image.repository' helm template fabricwatch "$chart"
refused "a sweep that could not open its device" 'sweep.privileged' render --set sweep.enabled=true
refused "a poller with no switches" 'switches.snmp' render --set switches.enabled=true
refused "a poller with no community" 'switches.existingSecret' render --set 'switches.enabled=true,switches.snmp={leaf1}'
refused "an Ingress with no URL" 'server.externalUrl' render --set ingress.enabled=true
refused "a CA with no certificate" 'tls.existingSecret' render --set tls.caSecret=ca
refused "a certificate with TLS off" 'tls.enabled' render --set tls.enabled=false,tls.existingSecret=ours
refused "scrapes too rare for the rules" 'serviceMonitor.interval' render --set serviceMonitor.interval=5m
render --set existingSecret=ours,tls.existingSecret=ours,serviceMonitor.enabled=true,serviceMonitor.existingSecret=ours >"$TMPDIR/rendered"
holds "with the site's own Secrets, the chart makes none" test -z "$(grep -E '^kind: Secret|fabricwatch-tokens' "$TMPDIR/rendered")"
