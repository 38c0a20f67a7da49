# Turns on all that the chart has. The scenario makes the Secrets.
image: {repository: fabricwatch, tag: 20260131, pullSecrets: [registry]}
tls: {existingSecret: certificate}
server:
  replicas: 2
  externalUrl: https://cluster.example/watch/
  config: |
    [[receivers]]
    name = "on-call"
    kind = "webhook"
    url = "http://127.0.0.1:9/"
  postgresql: {existingSecret: database, key: uri}
  # Nothing listens there, which must keep no server from starting.
  seriesStore: {url: "http://127.0.0.1:9", tenant: lab}
  extraVolumes: [{name: socket, hostPath: {path: /postgres}}]
  extraVolumeMounts: [{name: socket, mountPath: /postgres}]
agent:
  interval: 1s
  privileged: true
  # The probe may be loaded only in a guest, and this lab has none.
  extraArgs: [--no-probe]
sweep:
  enabled: true
  interval: 1s
  devices: [ibsim0]
  resources: {limits: {rdma/hca: 1}}
ingress: {enabled: true, className: nginx, tlsSecret: certificate}
serviceMonitor: {enabled: true, labels: {release: prometheus}}
prometheusRule: {enabled: true, labels: {release: prometheus}}
