{{- if (.Values.fence).enabled }}
{{- $own := .Values.fence }}
{{- $fence := list . "fence" }}
{{- $name := printf "%s-fence" (include "fabricwatch.name" .) }}
{{- $role := printf "%s:%s" .Release.Namespace $name }}
{{- $kept := (lookup "v1" "Secret" .Release.Namespace $name).data | default dict }}
{{- if not $own.existingSecret }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ $name }}
  labels:
    {{- include "fabricwatch.labels" . | nindent 4 }}
data:
  token: {{ get $kept "token" | default (randAlphaNum 48 | b64enc) }}
---
{{- end }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}
  labels:
    {{- include "fabricwatch.labels" . | nindent 4 }}
automountServiceAccountToken: false
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ quote $role }}
  labels:
    {{- include "fabricwatch.labels" . | nindent 4 }}
rules:
  - {apiGroups: [""], resources: [nodes], verbs: [get, list, patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ quote $role }}
  labels:
    {{- include "fabricwatch.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ quote $role }}}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}, namespace: {{ quote .Release.Namespace }}}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
  labels:
    {{- include "fabricwatch.labels" . | nindent 4 }}
spec:
  replicas: 1
  selector:
    matchLabels:
      {{- include "fabricwatch.selector" $fence | nindent 6 }}
  template:
    {{- include "fabricwatch.pod" (append $fence dict) | nindent 4 }}
      securityContext: {runAsNonRoot: true, runAsUser: 65532, runAsGroup: 65532, fsGroup: 65532}
      volumes:
        - name: token
          secret:
            secretName: {{ $own.existingSecret | default $name | quote }}
            defaultMode: 0440
        {{- with include "fabricwatch.caSecret" . }}
        - name: ca
          secret:
            secretName: {{ quote . }}
            items: [{key: ca.crt, path: ca.crt}]
        {{- end }}
      containers:
        - name: fence
          {{- include "fabricwatch.image" . | nindent 10 }}
          command: [fabricwatch, fence, --kubernetes, {{ printf "--server=%s" (include "fabricwatch.url" .) | quote }}]
          env:
            - {name: FABRICWATCH_TOKEN_FILE, value: /etc/fabricwatch/fence/token}
            {{- if include "fabricwatch.caSecret" . }}
            - {name: FABRICWATCH_CA_FILE, value: /etc/fabricwatch/ca/ca.crt}
            {{- end }}
          securityContext:
            readOnlyRootFilesystem: true
            {{- include "fabricwatch.confined" . | nindent 12 }}
          resources: {{- toYaml ($own.resources | default dict) | nindent 12 }}
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - {name: token, mountPath: /etc/fabricwatch/fence, readOnly: true}
            {{- if include "fabricwatch.caSecret" . }}
            - {name: ca, mountPath: /etc/fabricwatch/ca, readOnly: true}
            {{- end }}
{{- end }}
