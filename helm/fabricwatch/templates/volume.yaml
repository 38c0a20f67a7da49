{{- if not (.Values.server.postgresql).existingSecret }}
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: {{ include "fabricwatch.name" . }}
  labels:
    {{- include "fabricwatch.labels" . | nindent 4 }}
  annotations:
    helm.sh/resource-policy: keep
spec:
  accessModes: [ReadWriteOnce]
  {{- with .Values.server.storage.className }}
  storageClassName: {{ quote . }}
  {{- end }}
  resources:
    requests:
      storage: {{ toJson .Values.server.storage.size }}
{{- end }}
