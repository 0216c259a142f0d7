apiVersion: v2
name: weft
description: Watches the interconnect of a GPU cluster, and names the part that is slow
version: 0.1.0
appVersion: 0.1.0
# From here on, the kubelet's PodResources API is stable.
kubeVersion: ">=1.28.0-0"
