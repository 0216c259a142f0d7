{{- if include "weft.ownAuthority" . }}
{{- $name := include "weft.name" . }}
# The controller's pod fills this in. The authority's key never leaves its volume.
apiVersion: v1
kind: Secret
metadata:
  name: {{ $name }}-agent
  labels: {{- include "weft.labels" . | nindent 4 }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}-controller
  labels: {{- include "weft.labels" . | nindent 4 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}-controller
  labels: {{- include "weft.labels" . | nindent 4 }}
rules:
  - {apiGroups: [""], resources: [secrets], resourceNames: [{{ $name }}-agent], verbs: [patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $name }}-controller
  labels: {{- include "weft.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}-controller}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}-controller, namespace: {{ quote .Release.Namespace }}}
{{- end }}
