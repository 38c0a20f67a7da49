{{- if (.Values.prometheusRule).enabled }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "fabricwatch.name" . }}
  labels:
    {{- include "fabricwatch.labels" . | nindent 4 }}
    {{- include "fabricwatch.more" .Values.prometheusRule.labels | nindent 4 }}
spec:
  groups:
    {{- $wanted := .Values.prometheusRule.groups }}
    {{- range (.Files.Get "files/rules.yml" | fromYaml).groups }}
    {{- if or (not $wanted) (has .name $wanted) }}
    {{- list . | toYaml | nindent 4 }}
    {{- end }}
    {{- end }}
{{- end }}
