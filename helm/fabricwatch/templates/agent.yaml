{{- if dig "enabled" true .Values.agent }}
{{- $agent := list . "agent" }}
{{- $privileged := .Values.agent.privileged | default false }}
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: {{ include "fabricwatch.name" . }}-agent
  labels:
    {{- include "fabricwatch.labels" . | nindent 4 }}
spec:
  selector:
    matchLabels:
      {{- include "fabricwatch.selector" $agent | nindent 6 }}
  # One node at a time would take hours on a large cluster.
  updateStrategy:
    type: RollingUpdate
    rollingUpdate:
      maxUnavailable: 10%
  template:
    {{- include "fabricwatch.nodePod" $agent | nindent 4 }}
        {{- if $privileged }}
        - name: dev
          hostPath:
            path: /dev
        {{- end }}
      hostPID: {{ $privileged }}
      containers:
        - name: agent
          command:
            - fabricwatch-agent
            - {{ $privileged | ternary "--dev=/host/dev" "--no-probe" }}
            {{- include "fabricwatch.nodeArgs" $agent | nindent 12 }}
          {{- include "fabricwatch.nodeContainer" $agent | nindent 10 }}
            {{- if $privileged }}
            # The container's own device files are copies, on which no other process's open would show.
            - {name: dev, mountPath: /host/dev, readOnly: true}
            {{- end }}
{{- end }}
