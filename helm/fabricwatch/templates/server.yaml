{{- $name := include "fabricwatch.name" . }}
{{- $server := .Values.server }}
{{- $postgresql := ($server.postgresql).existingSecret }}
{{- $certificate := include "fabricwatch.tlsSecret" . }}
{{- $hasOwnCa := include "fabricwatch.ownTlsSecret" . }}
{{- $metrics := include "fabricwatch.metricsSecret" . }}
{{- $fence := (.Values.fence).enabled }}
{{- $scheme := include "fabricwatch.scheme" . }}
{{- $annotations := dict }}
{{- with $server.config }}
{{- $annotations = dict "checksum/config" (sha256sum .) }}
{{- end }}
{{- if and (.Values.tls).caSecret (not (.Values.tls).existingSecret) }}
{{- fail "tls.caSecret is set, but that CA has signed no certificate of the server's: set tls.existingSecret too" }}
{{- end }}
{{- if and (.Values.tls).existingSecret (eq $scheme "http") }}
{{- fail "tls.existingSecret is set, but tls.enabled is false" }}
{{- end }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
  labels:
    {{- include "fabricwatch.labels" . | nindent 4 }}
spec:
  replicas: {{ dig "replicas" 1 $server }}
  strategy:
    {{- if $postgresql }}
    type: RollingUpdate
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
    {{- else }}
    # One server owns the SQLite file, also during an upgrade.
    type: Recreate
    {{- end }}
  selector:
    matchLabels:
      {{- include "fabricwatch.selector" (list . "server") | nindent 6 }}
  template:
    {{- include "fabricwatch.pod" (list . "server" $annotations) | nindent 4 }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
      {{- if $postgresql }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "fabricwatch.selector" (list . "server") | nindent 14 }}
      {{- end }}
      containers:
        - name: server
          {{- include "fabricwatch.image" . | nindent 10 }}
          command:
            - fabricwatch
            - serve
            - --listen=0.0.0.0:9470
            {{- if $certificate }}
            - --tls-cert=/etc/fabricwatch/tls/tls.crt
            - --tls-key=/etc/fabricwatch/tls/tls.key
            {{- else }}
            - --plain-http
            {{- end }}
            {{- if include "fabricwatch.watchesJobs" . }}
            - --kubernetes
            {{- range (.Values.kubernetes).rdmaResources }}
            - {{ printf "--rdma-resource=%s" . | quote }}
            {{- end }}
            {{- end }}
            {{- if $server.config }}
            - --config=/etc/fabricwatch/config/config.toml
            {{- end }}
            {{- include "fabricwatch.more" $server.extraArgs | nindent 12 }}
          env:
            # Not a flag, so that a command run by `kubectl exec` finds the database too.
            {{- if $postgresql }}
            - {name: FABRICWATCH_DATABASE_FILE, value: /etc/fabricwatch/database/url}
            {{- else }}
            - {name: FABRICWATCH_DATABASE, value: "sqlite:///data/fabricwatch.db"}
            {{- end }}
            {{- $series := $server.seriesStore | default dict }}
            {{- range $key, $name := dict "url" "STORE" "writeUrl" "WRITE_URL" "tenant" "TENANT" }}
            {{- if and $series.existingSecret (ne $key "tenant") }}
            - name: FABRICWATCH_SERIES_{{ $name }}
              valueFrom:
                secretKeyRef: {name: {{ $series.existingSecret | quote }}, key: {{ $key }}, optional: {{ ne $key "url" }}}
            {{- else if get $series $key }}
            - {name: FABRICWATCH_SERIES_{{ $name }}, value: {{ get $series $key | quote }}}
            {{- end }}
            {{- end }}
            {{- with $server.routing }}
            - {name: FABRICWATCH_{{ upper . }}_ROUTING, value: "true"}
            {{- end }}
            - name: FABRICWATCH_EXTERNAL_URL
              value: {{ $server.externalUrl | default (include "fabricwatch.url" .) | quote }}
            {{- range list "admin" "agent" "read" }}
            - name: FABRICWATCH_{{ upper . }}_TOKEN_FILE
              value: /etc/fabricwatch/tokens/{{ . }}
            {{- end }}
            {{- if $metrics }}
            - {name: FABRICWATCH_METRICS_TOKEN_FILE, value: /etc/fabricwatch/metrics/token}
            {{- end }}
            {{- if $fence }}
            - {name: FABRICWATCH_FENCE_TOKEN_FILE, value: /etc/fabricwatch/fence/token}
            {{- end }}
            {{- if $hasOwnCa }}
            # For commands that are run by `kubectl exec`.
            - {name: FABRICWATCH_SERVER, value: "https://127.0.0.1:9470"}
            - {name: FABRICWATCH_CA_FILE, value: /etc/fabricwatch/tls/ca.crt}
            {{- end }}
            {{- include "fabricwatch.more" $server.extraEnv | nindent 12 }}
          ports:
            - name: {{ $scheme }}
              containerPort: 9470
          # The server answers only once it has upgraded its schema and read the fabric back.
          startupProbe:
            httpGet: {path: /healthz, port: 9470, scheme: {{ upper $scheme }}}
            periodSeconds: 2
            failureThreshold: 900
          livenessProbe:
            httpGet: {path: /healthz, port: 9470, scheme: {{ upper $scheme }}}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: 9470, scheme: {{ upper $scheme }}}
            timeoutSeconds: 5
          securityContext:
            readOnlyRootFilesystem: true
            {{- include "fabricwatch.confined" . | nindent 12 }}
          resources: {{- toYaml ($server.resources | default dict) | nindent 12 }}
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
            - {name: tokens, mountPath: /etc/fabricwatch/tokens, readOnly: true}
            {{- if $metrics }}
            - {name: metrics, mountPath: /etc/fabricwatch/metrics, readOnly: true}
            {{- end }}
            {{- if $fence }}
            - {name: fence, mountPath: /etc/fabricwatch/fence, readOnly: true}
            {{- end }}
            {{- if $postgresql }}
            - {name: database, mountPath: /etc/fabricwatch/database, readOnly: true}
            {{- else }}
            - {name: data, mountPath: /data}
            {{- end }}
            {{- if $certificate }}
            - {name: tls, mountPath: /etc/fabricwatch/tls, readOnly: true}
            {{- end }}
            {{- if $server.config }}
            - {name: config, mountPath: /etc/fabricwatch/config, readOnly: true}
            {{- end }}
            {{- include "fabricwatch.more" $server.extraVolumeMounts | nindent 12 }}
      volumes:
        - name: tmp
          emptyDir: {}
        - name: tokens
          secret: {secretName: {{ include "fabricwatch.secret" . | quote }}, defaultMode: 0440}
        {{- if $postgresql }}
        - name: database
          secret:
            secretName: {{ quote $postgresql }}
            defaultMode: 0440
            items: [{key: {{ $server.postgresql.key | default "url" | quote }}, path: url}]
        {{- else }}
        - name: data
          persistentVolumeClaim:
            claimName: {{ $name }}
        {{- end }}
        {{- with $certificate }}
        - name: tls
          secret:
            secretName: {{ quote . }}
            defaultMode: 0440
            {{- if $hasOwnCa }}
            # The CA's key stays out of every pod.
            items: [{key: tls.crt, path: tls.crt}, {key: tls.key, path: tls.key}, {key: ca.crt, path: ca.crt}]
            {{- end }}
        {{- end }}
        {{- if $fence }}
        - name: fence
          secret: {secretName: {{ .Values.fence.existingSecret | default (printf "%s-fence" (include "fabricwatch.name" .)) | quote }}, defaultMode: 0440}
        {{- end }}
        {{- with $metrics }}
        - name: metrics
          secret: {secretName: {{ quote . }}, defaultMode: 0440, items: [{key: metrics, path: token}]}
        {{- end }}
        {{- if $server.config }}
        - name: config
          secret: {secretName: {{ $name }}-config, defaultMode: 0440}
        {{- end }}
        {{- include "fabricwatch.more" $server.extraVolumes | nindent 8 }}
