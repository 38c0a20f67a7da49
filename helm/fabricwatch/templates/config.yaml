{{- if .Values.server.config }}
# A Secret, since a receiver's URL is often one.
apiVersion: v1
kind: Secret
metadata:
  name: {{ include "fabricwatch.name" . }}-config
  labels:
    {{- include "fabricwatch.labels" . | nindent 4 }}
data:
  config.toml: {{ b64enc .Values.server.config }}
{{- end }}
