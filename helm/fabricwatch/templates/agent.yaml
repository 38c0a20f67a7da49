{{- if dig "enabled" true .Values.agent }}
{{- $agent := list . "agent" }}
{{- $privileged := .Values.agent.privileged | default false }}
{{- $podLogs := include "fabricwatch.watchesJobs" . }}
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
        {{- if $podLogs }}
        - name: pod-logs
          hostPath:
            path: {{ (.Values.kubernetes).podLogs | default "/var/log/pods" | quote }}
        {{- end }}
      hostPID: {{ $privileged }}
      containers:
        - name: agent
          command:
            - fabricwatch-agent
            {{- if not $privileged }}
            - --no-probe
            {{- end }}
            {{- if $podLogs }}
            - --pod-logs=/var/log/pods
            {{- end }}
            {{- include "fabricwatch.nodeArgs" $agent | nindent 12 }}
          {{- include "fabricwatch.nodeContainer" $agent | nindent 10 }}
            {{- if $podLogs }}
            - {name: pod-logs, mountPath: /var/log/pods, readOnly: true}
            {{- end }}
            {{- if $privileged }}
            # A container's own device files are copies, made as it starts. A later device would have none, and no
            # other process's open would show.
            - {name: dev, mountPath: /dev}
          # Its default is in /dev, which is now the node's.
          terminationMessagePath: /run/termination-log
            {{- end }}
{{- end }}
