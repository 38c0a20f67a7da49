# No image is published. The Containerfile builds one.
image:
  repository: ""
  # The chart's appVersion unless set.
  tag: ""
  pullPolicy: IfNotPresent
  # Names of Secrets.
  pullSecrets: []

# A Secret with the keys admin, agent and read. Unless one is named, the chart makes one and keeps it over upgrades.
# Name one where Helm only renders templates, as under Argo CD: each rendering would make new tokens.
existingSecret: ""

# HTTPS on the server itself. For HTTPS at the Ingress, see ingress.tlsSecret.
tls:
  # With false, tokens and job output cross the cluster's network unencrypted, unless a service mesh encrypts them.
  enabled: true
  # Names and addresses for the chart's certificate, besides the Service's and the host of server.externalUrl.
  extraNames: []
  # A Secret with tls.crt and tls.key, for the name SERVICE.NAMESPACE.svc. A renewal needs no restart.
  # Unless one is named, the chart makes a CA and a certificate. Name one under Argo CD, as for the tokens.
  existingSecret: ""
  # A Secret whose ca.crt agents and Prometheus trust. By default the same one, of which they get that key alone.
  caSecret: ""

server:
  # More than one needs PostgreSQL.
  replicas: 1
  # How people reach the server, for links in alerts and login links. Its host and path are also the Ingress's.
  externalUrl: ""
  # The text of a settings file, as in deploy/config.toml. It is kept in a Secret, and a change restarts the server.
  config: ""
  # How InfiniBand switches route: static or adaptive. If empty, switches that can route adaptively are assumed to.
  routing: ""
  # For SQLite. The volume outlives the release.
  storage:
    size: 20Gi
    # The cluster's default unless set. SQLite needs block storage, not NFS.
    className: ""
  postgresql:
    # A Secret that holds postgres://USER:PASSWORD@HOST/DATABASE. Naming one chooses PostgreSQL.
    existingSecret: ""
    key: url
  # A Prometheus-compatible store for traffic, congestion and gauges. Without one, they go to the database.
  seriesStore:
    # The address that api/v1/query_range is below, such as http://victoria-metrics:8428.
    url: ""
    # Where it takes remote writes, if not api/v1/write below url.
    writeUrl: ""
    # Sent as X-Scope-OrgID.
    tenant: ""
    # A Secret with the keys url and, if need be, writeUrl, for addresses that hold a password.
    existingSecret: ""
  service:
    type: ClusterIP
    annotations: {}
  # Memory grows with the fabric, so there is no limit by default.
  resources:
    requests: {cpu: 250m, memory: 256Mi}
  # The agent and the sweep take each of these too.
  extraArgs: []
  extraEnv: []
  extraVolumes: []
  extraVolumeMounts: []
  nodeSelector: {}
  tolerations: []
  affinity: {}
  priorityClassName: ""
  podAnnotations: {}
  podLabels: {}

agent:
  enabled: true
  interval: 5s
  # Turns on the kernel probe. It, verbs events, processes and the kernel's log need the node's /dev and PIDs, which
  # only a privileged container gets. Without it the agent still reads counters and pods' logs.
  privileged: false
  # On the node, so that unsent readings outlive the pod. The sweep keeps its own there too.
  stateDir: /var/lib/fabricwatch-agent
  # The SELinux type of agents and sweeps that are not privileged. It must be allowed to write stateDir. Empty for the
  # runtime's default, once you have labelled that folder container_file_t. Nodes without SELinux ignore it.
  seLinuxType: spc_t
  nodeSelector: {}
  tolerations:
    - operator: Exists
  resources:
    requests: {cpu: 10m, memory: 32Mi}

# Learns jobs from this cluster's API, follows their pods' logs, and writes verdicts as Events. It makes a ClusterRole.
kubernetes:
  enabled: true
  # A bare pod is a job if it requests an RDMA resource. Add your names for those, unless they are like rdma/hca.
  rdmaResources: []
  # The kubelet's podLogsDir.
  podLogs: /var/log/pods

# Reads every switch and cable of an InfiniBand subnet from one node.
sweep:
  enabled: false
  interval: 30s
  # An adapter for each subnet, such as [mlx5_0, mlx5_1]. By default, the first with an active InfiniBand port.
  devices: []
  # It must open /dev/infiniband/umad*. Either set this, or ask an RDMA device plugin under resources.limits.
  privileged: false
  # Choose one node: a sweep that moves leaves a silent one behind under the old node's name.
  nodeSelector: {}
  resources:
    requests: {cpu: 100m, memory: 128Mi}

# Reads Ethernet switches: docs/switches.md.
switches:
  enabled: false
  interval: 30s
  # HOST or HOST:PORT, such as ["leaf[01-16]", "spine[1-4]"]. A switch may be in both lists.
  snmp: []
  gnmi: []
  # A Secret whose keys are the poller's variables, such as FABRICWATCH_SNMP_COMMUNITY.
  existingSecret: ""
  # A Secret whose ca.crt has the CA of the switches' certificates, or those certificates.
  gnmiCaSecret: ""
  # Set this if only the nodes can reach the switches' management network.
  hostNetwork: false
  resources:
    requests: {cpu: 100m, memory: 128Mi}

# The service that cordons faulty nodes. What it does is set under [fence] in server.config.
fence:
  enabled: false
  # A Secret whose key "token" is its token. By default one is generated.
  existingSecret: ""
  resources:
    requests: {cpu: 10m, memory: 64Mi}

ingress:
  # Needs server.externalUrl.
  enabled: false
  className: ""
  annotations: {}
  # A Secret with the certificate for that URL's host.
  tlsSecret: ""

# These two need the Prometheus Operator. Their labels are what your Prometheus selects by.
serviceMonitor:
  enabled: false
  interval: 30s
  labels: {}
  # A Secret with the key metrics: a token that opens only /metrics. Unless one is named, the chart makes one.
  existingSecret: ""

prometheusRule:
  enabled: false
  # Leave out fabricwatch-fabric if the server has receivers of its own, or each fault pages twice.
  groups: [fabricwatch-server, fabricwatch-fabric]
  labels: {}
