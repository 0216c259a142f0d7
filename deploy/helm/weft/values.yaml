image:
  # Where you pushed the image of deploy/Dockerfile.
  repository: ""
  tag: ""  # by default the chart's appVersion
  pullPolicy: IfNotPresent
  pullSecrets: []

# By default the controller is its own authority, and gives agents their credentials through a
# Secret. To use the site's authority, name two Secrets.
credentials:
  controllerSecret: ""  # with the keys controller.pem and, for `kubectl exec`, operator.pem
  agentSecret: ""  # with the key agent.pem

controller:
  # The long options of `weftd controller`, such as `interval: 5m`.
  config: {}
  # The text of a topology.conf. With it, Weft can blame a switch or an uplink.
  topology: ""
  storage:
    size: 5Gi
    className: ""
  resources:
    requests: {cpu: 200m, memory: 512Mi}  # for about 2,000 nodes; docs/performance.md has the sizing
  nodeSelector: {}
  tolerations: []
  affinity: {}
  priorityClassName: ""

agent:
  # The long options of `weftd agent`, such as `worker-env: [NCCL_IB_GID_INDEX=3]`.
  config: {}
  # It shows the agent every GPU without a claim. Use "" where NVIDIA's runtime is the default.
  runtimeClassName: nvidia
  rdma:
    # What jobs request, such as `rdma/rdma_shared_device_a: 1`. The agent keeps it all the time.
    resources: {}
    # The network attachments that jobs name.
    networks: []
  # For RoCE through the node's own interfaces.
  hostNetwork: false
  # Without it, a job that the kubelet does not list goes unnoticed until a probe ends.
  hostPID: true
  kubeletDir: /var/lib/kubelet
  # A CPU limit would distort the timings.
  resources:
    requests: {cpu: 100m, memory: 256Mi}
  nodeSelector:
    nvidia.com/gpu.present: "true"
  tolerations:
    - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
  affinity: {}
  priorityClassName: ""

# These two need the Prometheus Operator. Give them the labels that its Prometheus selects.
podMonitor:
  enabled: false
  labels: {}
  interval: 30s
prometheusRule:
  enabled: false
  labels: {}
  # Where you serve Weft's docs folder, for the alerts' links.
  docsUrl: file:///usr/share/doc/weft

# A ConfigMap for Grafana's sidecar.
dashboards:
  enabled: false
  labels:
    grafana_dashboard: "1"
