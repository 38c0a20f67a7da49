{{- /*
The server's own CA is in its database, where neither an agent's volume nor a ServiceMonitor can name it. So the chart
makes one, and keeps it. It issues a new certificate when the names change, and at the first upgrade of each year.
*/ -}}
{{- with $secret := include "fabricwatch.ownTlsSecret" . }}
{{- $name := include "fabricwatch.name" $ }}
{{- $host := include "fabricwatch.host" $ }}
{{- $all := list $host (printf "%s.cluster.local" $host) (trimSuffix ".svc" $host) $name "localhost" "127.0.0.1" }}
{{- $all = append $all (urlParse ($.Values.server.externalUrl | default "")).hostname }}
{{- $all = concat $all (($.Values.tls).extraNames | default list) | compact | uniq }}
{{- $addresses := list }}
{{- $names := list }}
{{- range $all }}
{{- if regexMatch "^[0-9.]+$|:" . }}
{{- $addresses = append $addresses . }}
{{- else }}
{{- $names = append $names (lower .) }}
{{- end }}
{{- end }}
{{- $issued := printf "%s for %s" (now | date "2006") (join " " $all) }}
{{- $kept := lookup "v1" "Secret" $.Release.Namespace $secret }}
{{- $data := $kept.data | default dict }}
{{- if ne (dig "metadata" "annotations" "fabricwatch/issued" "" $kept) $issued }}
{{- $ca := dict }}
{{- if hasKey $data "ca.key" }}
{{- $ca = buildCustomCert (get $data "ca.crt") (get $data "ca.key") }}
{{- else }}
{{- $ca = genCA (printf "fabricwatch CA %s" (randAlphaNum 12)) 18250 }}
{{- end }}
{{- $own := genSignedCert $name $addresses $names 3650 $ca }}
{{- $data = dict "ca.crt" (b64enc $ca.Cert) "ca.key" (b64enc $ca.Key) "tls.crt" (b64enc $own.Cert) "tls.key" (b64enc $own.Key) }}
{{- end }}
apiVersion: v1
kind: Secret
type: kubernetes.io/tls
metadata:
  name: {{ $secret }}
  labels:
    {{- include "fabricwatch.labels" $ | nindent 4 }}
  annotations:
    fabricwatch/issued: {{ quote $issued }}
data: {{- toYaml $data | nindent 2 }}
{{- end }}
