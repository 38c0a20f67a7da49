apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
# Only the lab's own network reaches it.
authentication:
  anonymous: {enabled: true}
  webhook: {enabled: false}
authorization: {mode: AlwaysAllow}
clusterDomain: cluster.local
clusterDNS: [198.51.100.1]
resolvConf: /run/resolv.conf
volumePluginDir: /run/volume-plugins
# The guest is slow, and its disk is memory.
runtimeRequestTimeout: 10m
imageGCHighThresholdPercent: 100
evictionHard: {memory.available: 50Mi}
