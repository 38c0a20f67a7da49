{{- if gt (dig "replicas" 1 .Values.server | int) 1 }}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ include "fabricwatch.name" . }}
  labels:
    {{- include "fabricwatch.labels" . | nindent 4 }}
spec:
  maxUnavailable: 1
  # While the database is away no server is ready, and that must not block a drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "fabricwatch.selector" (list . "server") | nindent 6 }}
{{- end }}
