{{- if (.Values.ingress).enabled }}
{{- $url := required "the Ingress takes its host and path from server.externalUrl: set it" .Values.server.externalUrl | urlParse }}
{{- $host := regexReplaceAll ":[0-9]+$" $url.host "" | lower }}
{{- if and .Values.ingress.tlsSecret (ne $url.scheme "https") }}
{{- fail "with ingress.tlsSecret, server.externalUrl must begin with https://" }}
{{- end }}
{{- /* An Ingress has no field for TLS to its backend. These are ingress-nginx's annotations, and the site's own win. */}}
{{- $backend := dict }}
{{- if include "fabricwatch.tlsSecret" . }}
{{- $backend = dict "backend-protocol" "HTTPS" }}
{{- end }}
{{- with include "fabricwatch.ownTlsSecret" . }}
{{- $_ := set $backend "proxy-ssl-secret" (printf "%s/%s" $.Release.Namespace .) }}
{{- $_ = set $backend "proxy-ssl-verify" "on" }}
{{- $_ = set $backend "proxy-ssl-name" (include "fabricwatch.host" $) }}
{{- end }}
{{- $annotations := dict }}
{{- range $key, $value := $backend }}
{{- $_ := set $annotations (print "nginx.ingress.kubernetes.io/" $key) $value }}
{{- end }}
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: {{ include "fabricwatch.name" . }}
  labels:
    {{- include "fabricwatch.labels" . | nindent 4 }}
  {{- with mergeOverwrite $annotations (.Values.ingress.annotations | default dict) }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  {{- with .Values.ingress.className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  {{- with .Values.ingress.tlsSecret }}
  tls:
    - hosts: [{{ quote $host }}]
      secretName: {{ quote . }}
  {{- end }}
  rules:
    - http:
        paths:
          - path: {{ include "fabricwatch.prefix" . | default "/" | quote }}
            pathType: Prefix
            backend:
              service:
                name: {{ include "fabricwatch.name" . }}
                port:
                  number: 9470
      {{- /* A rule may not name an IP address. */}}
      {{- if not (regexMatch "^([0-9.]+|\\[.*)$" $host) }}
      host: {{ quote $host }}
      {{- end }}
{{- end }}
