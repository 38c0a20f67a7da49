{{- if and (.Values.serviceMonitor).enabled (not .Values.serviceMonitor.existingSecret) }}
{{- $name := include "fabricwatch.metricsSecret" . }}
{{- $kept := (lookup "v1" "Secret" .Release.Namespace $name).data | default dict }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ $name }}
  labels:
    {{- include "fabricwatch.labels" . | nindent 4 }}
data:
  metrics: {{ $kept.metrics | default (randAlphaNum 48 | b64enc) }}
{{- end }}
