{{- /*
`helm upgrade --reuse-values` brings the defaults of the chart that was installed, and not this one's. So the
templates must bear the absence of any value that chart 0.1.0 lacked: hence (.Values.tls).caSecret, and dig.
*/ -}}

{{- define "fabricwatch.name" -}}
{{- contains .Chart.Name .Release.Name | ternary .Release.Name (printf "%s-%s" .Release.Name .Chart.Name) | trunc 56 | trimSuffix "-" -}}
{{- end -}}

{{- /* Selectors hold these and are immutable, so they must never change. */ -}}
{{- define "fabricwatch.labels" -}}
app.kubernetes.io/name: {{ .Chart.Name }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- /* Takes (list ROOT COMPONENT). */ -}}
{{- define "fabricwatch.selector" -}}
{{ include "fabricwatch.labels" (first .) }}
app.kubernetes.io/component: {{ last . }}
{{- end -}}

{{- define "fabricwatch.image" -}}
{{- $repository := required "set image.repository: no fabricwatch image is published" .Values.image.repository -}}
{{- /* Printed as it is, a tag such as 20260131 would become 2.0260131e+07. */ -}}
image: "{{ $repository }}:{{ .Values.image.tag | default .Chart.AppVersion | toJson | trimAll `"` }}"
imagePullPolicy: {{ .Values.image.pullPolicy }}
{{- end -}}

{{- define "fabricwatch.secret" -}}
{{- .Values.existingSecret | default (printf "%s-tokens" (include "fabricwatch.name" .)) -}}
{{- end -}}

{{- /* The Secret with Prometheus's token, if there is to be one. */ -}}
{{- define "fabricwatch.metricsSecret" -}}
{{- if (.Values.serviceMonitor).enabled -}}
{{- .Values.serviceMonitor.existingSecret | default (printf "%s-metrics" (include "fabricwatch.name" .)) -}}
{{- end -}}
{{- end -}}

{{- /* Not empty if jobs are learnt from this cluster. */ -}}
{{- define "fabricwatch.watchesJobs" -}}
{{- dig "enabled" true (.Values.kubernetes | default dict) | ternary "true" "" -}}
{{- end -}}

{{- define "fabricwatch.scheme" -}}
{{- dig "enabled" true (.Values.tls | default dict) | ternary "https" "http" -}}
{{- end -}}

{{- /* The Secret that the chart makes for TLS, if it makes one. */ -}}
{{- define "fabricwatch.ownTlsSecret" -}}
{{- if and (eq (include "fabricwatch.scheme" .) "https") (not (.Values.tls).existingSecret) -}}
{{ include "fabricwatch.name" . }}-tls
{{- end -}}
{{- end -}}

{{- define "fabricwatch.tlsSecret" -}}
{{ (.Values.tls).existingSecret | default (include "fabricwatch.ownTlsSecret" .) }}
{{- end -}}

{{- /* No public CA signs a Service's name, so TLS always needs the chart's CA or the site's. */ -}}
{{- define "fabricwatch.caSecret" -}}
{{ (.Values.tls).caSecret | default (include "fabricwatch.tlsSecret" .) }}
{{- end -}}

{{- define "fabricwatch.host" -}}
{{ include "fabricwatch.name" . }}.{{ .Release.Namespace }}.svc
{{- end -}}

{{- define "fabricwatch.url" -}}
{{ include "fabricwatch.scheme" . }}://{{ include "fabricwatch.host" . }}:9470
{{- end -}}

{{- define "fabricwatch.prefix" -}}
{{ (urlParse (.Values.server.externalUrl | default "")).path | trimSuffix "/" }}
{{- end -}}

{{- /* Continues a YAML list with the items given, if there are any. */ -}}
{{- define "fabricwatch.more" -}}
{{- with . }}{{ toYaml . }}{{ end -}}
{{- end -}}

{{- /* A pod's labels and placement. Takes (list ROOT COMPONENT ANNOTATIONS), and ends inside the pod's spec. */ -}}
{{- define "fabricwatch.pod" -}}
{{- $root := first . }}
{{- $own := get $root.Values (index . 1) -}}
metadata:
  labels:
    {{- merge (include "fabricwatch.selector" (initial .) | fromYaml) ($own.podLabels | default dict) | toYaml | nindent 4 }}
  {{- with merge (last .) ($own.podAnnotations | default dict) }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  {{- if and (eq (index . 1) "server") (include "fabricwatch.watchesJobs" $root) }}
  serviceAccountName: {{ include "fabricwatch.name" $root }}
  automountServiceAccountToken: true
  {{- else if eq (index . 1) "fence" }}
  serviceAccountName: {{ include "fabricwatch.name" $root }}-fence
  automountServiceAccountToken: true
  {{- else }}
  automountServiceAccountToken: false
  {{- end }}
  enableServiceLinks: false
  {{- with $root.Values.image.pullSecrets }}
  imagePullSecrets:
    {{- range . }}
    - name: {{ quote . }}
    {{- end }}
  {{- end }}
  {{- range $key := list "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
  {{- with get $own $key }}
  {{ $key }}: {{- toYaml . | nindent 4 }}
  {{- end }}
  {{- end }}
{{- end -}}

{{- define "fabricwatch.confined" -}}
allowPrivilegeEscalation: false
capabilities:
  drop: [ALL]
seccompProfile:
  type: RuntimeDefault
{{- end -}}
