{{- if (.Values.sweep).enabled }}
{{- $sweep := list . "sweep" }}
{{- $asksForDevice := (.Values.sweep.resources).limits | default dict | keys | join " " | contains "/" }}
{{- if not (or .Values.sweep.privileged $asksForDevice) }}
{{- fail "the sweep could not open /dev/infiniband: set sweep.privileged, or name an RDMA device plugin's resource in sweep.resources.limits" }}
{{- end }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "fabricwatch.name" . }}-sweep
  labels:
    {{- include "fabricwatch.labels" . | nindent 4 }}
spec:
  # One sweep owns the spool, also during an upgrade.
  replicas: 1
  strategy:
    type: Recreate
  selector:
    matchLabels:
      {{- include "fabricwatch.selector" $sweep | nindent 6 }}
  template:
    {{- include "fabricwatch.nodePod" $sweep | nindent 4 }}
      containers:
        {{- range $index, $device := .Values.sweep.devices | default (list "") }}
        - name: sweep-{{ $index }}
          command:
            - fabricwatch-agent
            - sweep
            {{- with $device }}
            - {{ printf "--device=%s" . | quote }}
            {{- end }}
            {{- include "fabricwatch.nodeArgs" $sweep | nindent 12 }}
          {{- include "fabricwatch.nodeContainer" $sweep | nindent 10 }}
        {{- end }}
{{- end }}
