{{- if (.Values.serviceMonitor).enabled }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ include "fabricwatch.name" . }}
  labels:
    {{- include "fabricwatch.labels" . | nindent 4 }}
    {{- include "fabricwatch.more" .Values.serviceMonitor.labels | nindent 4 }}
spec:
  selector:
    matchLabels:
      {{- include "fabricwatch.labels" . | nindent 6 }}
  endpoints:
    - port: {{ include "fabricwatch.scheme" . }}
      scheme: {{ include "fabricwatch.scheme" . }}
      path: /metrics
      interval: {{ .Values.serviceMonitor.interval | default "30s" }}
      authorization:
        credentials: {name: {{ include "fabricwatch.metricsSecret" . | quote }}, key: metrics}
      {{- if include "fabricwatch.caSecret" . }}
      tlsConfig:
        serverName: {{ include "fabricwatch.host" . }}
        ca:
          secret: {name: {{ include "fabricwatch.caSecret" . | quote }}, key: ca.crt}
      {{- end }}
      # The rules go by this job's name, and expect servers to differ in "instance" alone.
      relabelings:
        - {action: replace, targetLabel: job, replacement: fabricwatch}
        - {action: replace, targetLabel: instance, sourceLabels: [pod]}
        - {action: labeldrop, regex: pod}
{{- end }}
