# Required: the image that you built from deploy/Containerfile, with its tag or digest.
image: ""
imagePullPolicy: IfNotPresent
imagePullSecrets: []

# Both DaemonSets need NVML from NVIDIA's container runtime. Name its RuntimeClass, unless it is the
# nodes' default, and choose the nodes that have GPUs.
runtimeClassName: ""
nodeSelector: {}
affinity: {}
tolerations:
  - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
podAnnotations: {}

# Paths on the nodes.
kubeletDir: /var/lib/kubelet
stateDir: /run/tranche

plugin:
  enabled: true

  # The flags of `tranche device-plugin`.
  resource: tranche.dev/gpu-memory
  unit: 1G
  cap: false
  least: 640M
  reserve: "0"
  gpus: [] # all
  placement: pack
  deviceListStrategy: [envvar]
  cdiKind: nvidia.com/gpu
  ignoreXids: []
  interval: 5s
  stageDir: /var/lib/tranche/device-plugin

  extraArgs: []
  env: []
  priorityClassName: system-node-critical
  resources:
    requests: {cpu: 10m, memory: 64Mi}
  # Only root can reach the kubelet's sockets and write a share file that the library trusts.
  # DAC_OVERRIDE lets it remove the records that other users' pods leave.
  securityContext:
    runAsUser: 0
    allowPrivilegeEscalation: false
    readOnlyRootFilesystem: true
    capabilities: {drop: [ALL], add: [DAC_OVERRIDE]}
    seccompProfile: {type: RuntimeDefault}

exporter:
  enabled: true
  port: 9400
  collectIntervalMs: 10000
  # The text of a counter file, in place of dcgm-exporter's stock list.
  counters: ""
  # Without the plugin, this needs stateDir to exist on each node.
  tenants: true

  extraArgs: []
  env: []
  priorityClassName: ""
  resources:
    requests: {cpu: 10m, memory: 64Mi}
  # Only root can reach the kubelet's socket.
  securityContext:
    runAsUser: 0
    allowPrivilegeEscalation: false
    readOnlyRootFilesystem: true
    capabilities: {drop: [ALL]}
    seccompProfile: {type: RuntimeDefault}

  service:
    annotations: {}
  # Needs the Prometheus Operator.
  serviceMonitor:
    enabled: false
    interval: 15s
    labels: {}
