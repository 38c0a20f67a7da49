apiVersion: v1
kind: Service
metadata:
  name: {{ include "fabricwatch.name" . }}
  labels:
    {{- include "fabricwatch.labels" . | nindent 4 }}
  {{- with (.Values.server.service).annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  type: {{ (.Values.server.service).type | default "ClusterIP" }}
  selector:
    {{- include "fabricwatch.selector" (list . "server") | nindent 4 }}
  ports:
    - name: {{ include "fabricwatch.scheme" . }}
      appProtocol: {{ include "fabricwatch.scheme" . }}
      port: 9470
      targetPort: 9470
