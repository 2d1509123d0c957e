# docs/kubernetes.md explains these.

# From `postern image --archive` and `postern image --gateway --archive`.
sidecarImage: postern-sidecar:latest
gatewayImage: postern-gateway:latest
imagePullSecrets: [] # for the chart's own pods

clusterDomain: cluster.local

# For a pod that has no ConfigMap. With this one, every name becomes a card.
defaultPolicy:
  network: {}

# Over every pod's policy. It can only take away.
basePolicy:
  version: 1

# More certificate authorities for sidecars and workloads to trust, in PEM.
authorities: ""

certManager:
  enabled: false

gateway:
  url: "" # where people reach its page, if not by port-forward
  arguments: []
  storage:
    kind: auto # claim, temporary, or auto: a claim if the cluster has a StorageClass
    className: ""
    size: 1Gi
  resources: {requests: {cpu: 50m, memory: 64Mi}, limits: {memory: 1Gi}}
  nodeSelector: {kubernetes.io/os: linux}
  tolerations: []

webhook:
  replicas: 2
  resources: {requests: {cpu: 20m, memory: 16Mi}, limits: {memory: 256Mi}}
  nodeSelector: {kubernetes.io/os: linux}
  tolerations: []

cni:
  enabled: false
  programs: /opt/cni/bin
  configuration: /etc/cni/net.d

networkPolicy:
  enabled: true
  namespaces: [] # those of your sandboxes
  privateRanges: [10.0.0.0/8, 100.64.0.0/10, 169.254.0.0/16, 172.16.0.0/12, 192.168.0.0/16]
  moreEgress: [] # for the services that your policies name

metrics:
  enabled: false
  podMonitor: false # needs the Prometheus operator
