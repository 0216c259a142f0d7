{{- $name := include "weft.name" . }}
{{- $values := .Values.controller }}
{{- $own := include "weft.ownAuthority" . }}
{{- $credentials := empty $own | ternary "/etc/weft/credentials" "/var/lib/weft/data/credentials" }}
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}-controller
  labels: {{- include "weft.labels" . | nindent 4 }}
spec:
  selector:
    {{- include "weft.selector" . | nindent 4 }}
    app.kubernetes.io/component: controller
  ports:
    - {name: grpc, port: 24810, targetPort: grpc, appProtocol: tcp}
    - {name: metrics, port: 24812, targetPort: metrics}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ $name }}-controller
  labels: {{- include "weft.labels" . | nindent 4 }}
spec:
  replicas: 1
  serviceName: {{ $name }}-controller
  selector:
    matchLabels:
      {{- include "weft.selector" . | nindent 6 }}
      app.kubernetes.io/component: controller
  template:
    metadata:
      labels:
        {{- include "weft.labels" . | nindent 8 }}
        app.kubernetes.io/component: controller
      annotations:
        checksum/config: {{ pick $values "config" "topology" | toJson | sha256sum | quote }}
        kubectl.kubernetes.io/default-container: controller
    spec:
      {{- include "weft.pod" (list . $values) | nindent 6 }}
      {{- if $own }}
      serviceAccountName: {{ $name }}-controller
      {{- end }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 24810
        runAsGroup: 24810
        fsGroup: 24810
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: controller
          {{- include "weft.image" . | nindent 10 }}
          command: [weftd, controller]
          args:
            - --config=/etc/weft/config/controller.toml
            # The volume's root belongs to root, so the controller could not make it private.
            - --data-dir=/var/lib/weft/data
            - --credentials={{ $credentials }}{{ if not $own }}/controller.pem{{ end }}
            {{- if $values.topology }}
            - --topology=/etc/weft/config/topology.conf
            {{- end }}
          env:
            # For `kubectl exec ... -- weft status`.
            - {name: WEFT_CREDENTIALS, value: {{ $credentials }}/operator.pem}
            - {name: NVIDIA_VISIBLE_DEVICES, value: void}
          ports:
            - {name: grpc, containerPort: 24810}
            - {name: metrics, containerPort: 24812}
          resources: {{ toJson $values.resources }}
          {{- include "weft.probes" . | nindent 10 }}
          {{- include "weft.confined" list | nindent 10 }}
          volumeMounts:
            - {name: data, mountPath: /var/lib/weft}
            - {name: config, mountPath: /etc/weft/config, readOnly: true}
            - {name: tmp, mountPath: /tmp}
            {{- if not $own }}
            - {name: credentials, mountPath: /etc/weft/credentials, readOnly: true}
            {{- end }}
        {{- if $own }}
        - name: publish-credentials
          {{- include "weft.image" . | nindent 10 }}
          command: [sh, /etc/weft/config/publish-credentials]
          args: [{{ $credentials }}/agent.pem, /etc/weft/account, {{ $name }}-agent]
          env:
            - {name: NVIDIA_VISIBLE_DEVICES, value: void}
          resources:
            requests: {cpu: 5m, memory: 16Mi}
          {{- include "weft.confined" list | nindent 10 }}
          volumeMounts:
            - {name: data, mountPath: /var/lib/weft, readOnly: true}
            - {name: config, mountPath: /etc/weft/config, readOnly: true}
            - {name: account, mountPath: /etc/weft/account, readOnly: true}
        {{- end }}
      volumes:
        - {name: config, configMap: {name: {{ $name }}}}
        - {name: tmp, emptyDir: {}}
        {{- if $own }}
        # Only the container that listens on no port gets the token.
        - name: account
          projected:
            sources:
              - serviceAccountToken: {path: token}
              - configMap: {name: kube-root-ca.crt}
              - downwardAPI:
                  items: [{path: namespace, fieldRef: {fieldPath: metadata.namespace}}]
        {{- else }}
        - name: credentials
          secret: {secretName: {{ quote .Values.credentials.controllerSecret }}, defaultMode: 0440}
        {{- end }}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        {{- with $values.storage.className }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests: {storage: {{ quote $values.storage.size }}}
