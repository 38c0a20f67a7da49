{{- if (.Values.switches).enabled }}
{{- $own := .Values.switches }}
{{- $switches := list . "switches" }}
{{- if not (or $own.snmp $own.gnmi) }}
{{- fail "the poller has no switches: list them in switches.snmp or switches.gnmi" }}
{{- end }}
{{- if and $own.snmp (not $own.existingSecret) }}
{{- fail "SNMP needs a community or a user: name their Secret in switches.existingSecret" }}
{{- end }}
{{- if and $own.gnmi (not $own.gnmiCaSecret) }}
{{- fail "gNMI needs the switches' CA: name its Secret in switches.gnmiCaSecret" }}
{{- end }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "fabricwatch.name" . }}-switches
  labels:
    {{- include "fabricwatch.labels" . | nindent 4 }}
spec:
  replicas: 1
  strategy:
    type: Recreate
  selector:
    matchLabels:
      {{- include "fabricwatch.selector" $switches | nindent 6 }}
  template:
    {{- include "fabricwatch.pod" (append $switches dict) | nindent 4 }}
      {{- if $own.hostNetwork }}
      hostNetwork: true
      dnsPolicy: ClusterFirstWithHostNet
      {{- end }}
      securityContext: {runAsNonRoot: true, runAsUser: 65532, runAsGroup: 65532, fsGroup: 65532}
      volumes:
        # The server keeps the cabling, so the pod may move to any node.
        - name: state
          emptyDir: {}
        - name: token
          secret:
            secretName: {{ include "fabricwatch.secret" . | quote }}
            defaultMode: 0440
            items: [{key: agent, path: agent}]
        {{- with include "fabricwatch.caSecret" . }}
        - name: ca
          secret:
            secretName: {{ quote . }}
            items: [{key: ca.crt, path: ca.crt}]
        {{- end }}
        {{- with $own.gnmiCaSecret }}
        - name: gnmi
          secret:
            secretName: {{ quote . }}
            defaultMode: 0440
        {{- end }}
        {{- include "fabricwatch.more" $own.extraVolumes | nindent 8 }}
      containers:
        - name: switches
          {{- include "fabricwatch.image" . | nindent 10 }}
          command:
            - fabricwatch-agent
            - switches
            - --server={{ include "fabricwatch.url" . }}
            - --hostname={{ include "fabricwatch.name" . }}
            - --state-dir=/state
            {{- with $own.interval }}
            - --interval={{ . }}
            {{- end }}
            {{- range $own.snmp }}
            - {{ printf "--snmp=%s" . | quote }}
            {{- end }}
            {{- range $own.gnmi }}
            - {{ printf "--gnmi=%s" . | quote }}
            {{- end }}
            {{- include "fabricwatch.more" $own.extraArgs | nindent 12 }}
          {{- with $own.existingSecret }}
          envFrom:
            - secretRef:
                name: {{ quote . }}
          {{- end }}
          env:
            - name: FABRICWATCH_TOKEN_FILE
              value: /etc/fabricwatch/tokens/agent
            {{- if include "fabricwatch.caSecret" . }}
            - name: FABRICWATCH_CA_FILE
              value: /etc/fabricwatch/ca/ca.crt
            {{- end }}
            {{- if $own.gnmiCaSecret }}
            - name: FABRICWATCH_GNMI_CA_FILE
              value: /etc/fabricwatch/gnmi/ca.crt
            {{- end }}
            {{- include "fabricwatch.more" $own.extraEnv | nindent 12 }}
          securityContext:
            readOnlyRootFilesystem: true
            {{- include "fabricwatch.confined" . | nindent 12 }}
          resources: {{- toYaml ($own.resources | default dict) | nindent 12 }}
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - {name: state, mountPath: /state}
            - {name: token, mountPath: /etc/fabricwatch/tokens, readOnly: true}
            {{- if include "fabricwatch.caSecret" . }}
            - {name: ca, mountPath: /etc/fabricwatch/ca, readOnly: true}
            {{- end }}
            {{- if $own.gnmiCaSecret }}
            - {name: gnmi, mountPath: /etc/fabricwatch/gnmi, readOnly: true}
            {{- end }}
            {{- include "fabricwatch.more" $own.extraVolumeMounts | nindent 12 }}
{{- end }}
