{{- $name := include "weft.name" . }}
{{- $values := .Values.agent }}
{{- $resources := merge (dict "limits" (deepCopy $values.rdma.resources)) $values.resources }}
{{- range $resource, $_ := $resources.limits }}
{{- if regexMatch "^nvidia\\.com/(gpu|mig-)" $resource }}
{{- fail (print "an agent that claims " $resource " would keep it from jobs and never find its node idle") }}
{{- end }}
{{- end }}
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: {{ $name }}-agent
  labels: {{- include "weft.labels" . | nindent 4 }}
spec:
  selector:
    matchLabels:
      {{- include "weft.selector" . | nindent 6 }}
      app.kubernetes.io/component: agent
  updateStrategy:
    rollingUpdate: {maxUnavailable: 25%}
  template:
    metadata:
      labels:
        {{- include "weft.labels" . | nindent 8 }}
        app.kubernetes.io/component: agent
      annotations:
        checksum/config: {{ toJson $values.config | sha256sum | quote }}
        {{- with $values.rdma.networks }}
        k8s.v1.cni.cncf.io/networks: {{ join "," . | quote }}
        {{- end }}
    spec:
      {{- include "weft.pod" (list . $values) | nindent 6 }}
      {{- with $values.runtimeClassName }}
      runtimeClassName: {{ quote . }}
      {{- end }}
      hostPID: {{ $values.hostPID }}
      {{- if $values.hostNetwork }}
      hostNetwork: true
      dnsPolicy: ClusterFirstWithHostNet
      {{- end }}
      securityContext:
        # The kubelet's socket belongs to root.
        runAsUser: 0
        runAsGroup: 0
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: agent
          {{- include "weft.image" . | nindent 10 }}
          command: [weftd, agent]
          args:
            - --config=/etc/weft/config/agent.toml
            - --controller={{ $name }}-controller.{{ .Release.Namespace }}.svc:24810
            - --credentials=/etc/weft/credentials/agent.pem
            - --node=$(NODE_NAME)
            - --run-dir=/run/weft
            - --kubelet-socket=/run/pod-resources/kubelet.sock
          env:
            - {name: NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
            - {name: NVIDIA_VISIBLE_DEVICES, value: all}
          ports:
            - {name: metrics, containerPort: 24811}
          resources: {{ toJson $resources }}
          {{- include "weft.probes" . | nindent 10 }}
          # RDMA pins its buffers.
          {{- include "weft.confined" (list "IPC_LOCK") | nindent 10 }}
          volumeMounts:
            - {name: config, mountPath: /etc/weft/config, readOnly: true}
            - {name: credentials, mountPath: /etc/weft/credentials, readOnly: true}
            - {name: run, mountPath: /run/weft}
            - {name: pod-resources, mountPath: /run/pod-resources, readOnly: true}
            - {name: shm, mountPath: /dev/shm}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: config, configMap: {name: {{ $name }}}}
        - name: credentials
          secret:
            secretName: {{ .Values.credentials.agentSecret | default (print $name "-agent") | quote }}
            # Naming the key makes the pod wait until it is there.
            items: [{key: agent.pem, path: agent.pem, mode: 0400}]
        # On the host, so that holds outlive the pod and can come from outside it.
        - {name: run, hostPath: {path: /run/weft, type: DirectoryOrCreate}}
        # The folder, because a kubelet that restarts makes a new socket.
        - name: pod-resources
          hostPath: {path: {{ print $values.kubeletDir "/pod-resources" | quote }}, type: Directory}
        - {name: shm, emptyDir: {medium: Memory}}
        - {name: tmp, emptyDir: {}}
