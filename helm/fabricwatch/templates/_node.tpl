{{- /* What the agent and the sweep have in common. Each of these takes (list ROOT COMPONENT). */ -}}

{{- /* Ends inside the list of volumes. */ -}}
{{- define "fabricwatch.nodePod" -}}
{{- $root := first . -}}
{{ include "fabricwatch.pod" (append . dict) }}
  # RDMA devices and the addresses that logs name belong to the node's network namespace.
  hostNetwork: true
  dnsPolicy: ClusterFirstWithHostNet
  volumes:
    - name: state
      hostPath:
        path: {{ quote $root.Values.agent.stateDir }}
        type: DirectoryOrCreate
    - name: token
      secret:
        secretName: {{ include "fabricwatch.secret" $root | quote }}
        defaultMode: 0400
        items: [{key: agent, path: agent}]
    {{- with include "fabricwatch.caSecret" $root }}
    - name: ca
      secret:
        secretName: {{ quote . }}
        items: [{key: ca.crt, path: ca.crt}]
    {{- end }}
    {{- include "fabricwatch.more" (get $root.Values (last .)).extraVolumes | nindent 4 }}
{{- end -}}

{{- define "fabricwatch.nodeArgs" -}}
{{- $own := get (first .).Values (last .) -}}
- --server={{ include "fabricwatch.url" (first .) }}
- --hostname=$(NODE_NAME)
- --state-dir=/state
{{- with $own.interval }}
- --interval={{ . }}
{{- end }}
{{ include "fabricwatch.more" $own.extraArgs }}
{{- end -}}

{{- /* Ends inside the list of mounts. */ -}}
{{- define "fabricwatch.nodeContainer" -}}
{{- $root := first . }}
{{- $own := get $root.Values (last .) -}}
{{ include "fabricwatch.image" $root }}
env:
  - name: NODE_NAME
    valueFrom:
      fieldRef:
        fieldPath: spec.nodeName
  - name: FABRICWATCH_TOKEN_FILE
    value: /etc/fabricwatch/tokens/agent
  {{- if include "fabricwatch.caSecret" $root }}
  - name: FABRICWATCH_CA_FILE
    value: /etc/fabricwatch/ca/ca.crt
  {{- end }}
  {{- include "fabricwatch.more" $own.extraEnv | nindent 2 }}
securityContext:
  # The kubelet makes the state directory for root alone.
  runAsUser: 0
  readOnlyRootFilesystem: true
  {{- if $own.privileged }}
  privileged: true
  {{- else }}
  {{- include "fabricwatch.confined" . | nindent 2 }}
  {{- with dig "seLinuxType" "spc_t" $root.Values.agent }}
  # The kubelet never relabels a hostPath, so SELinux would keep container_t from writing the spool.
  seLinuxOptions: {type: {{ quote . }}}
  {{- end }}
  {{- end }}
resources: {{- toYaml ($own.resources | default dict) | nindent 2 }}
terminationMessagePolicy: FallbackToLogsOnError
volumeMounts:
  - {name: state, mountPath: /state}
  - {name: token, mountPath: /etc/fabricwatch/tokens, readOnly: true}
  {{- if include "fabricwatch.caSecret" $root }}
  - {name: ca, mountPath: /etc/fabricwatch/ca, readOnly: true}
  {{- end }}
  {{- include "fabricwatch.more" $own.extraVolumeMounts | nindent 2 }}
{{- end -}}
