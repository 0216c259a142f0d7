{{- define "weft.name" -}}
{{ contains "weft" .Release.Name | ternary .Release.Name (print .Release.Name "-weft") | trunc 40 | trimSuffix "-" }}
{{- end }}

{{- define "weft.selector" -}}
app.kubernetes.io/name: weft
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "weft.labels" -}}
{{ include "weft.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{- define "weft.image" -}}
{{- $repository := required "set image.repository to where you pushed the image of deploy/Dockerfile" .Values.image.repository -}}
image: {{ print $repository ":" (.Values.image.tag | default .Chart.AppVersion) | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
{{- end }}

{{/* Not empty where the controller is its own authority. */}}
{{- define "weft.ownAuthority" -}}
{{- with .Values.credentials }}
{{- if ne (empty .controllerSecret) (empty .agentSecret) }}
{{- fail "set both credentials.controllerSecret and credentials.agentSecret, or neither" }}
{{- end }}
{{- if not .agentSecret }}true{{ end }}
{{- end }}
{{- end }}

{{/* What both pods' specs share. It takes the root and the component's values. */}}
{{- define "weft.pod" -}}
{{- $root := first . -}}
automountServiceAccountToken: false
# The variables for a Service named weft-* would be read as Weft's options.
enableServiceLinks: false
imagePullSecrets: {{ toJson $root.Values.image.pullSecrets }}
{{ pick (last .) "nodeSelector" "tolerations" "affinity" "priorityClassName" | toYaml }}
{{- end }}

{{/* A container's security context. It takes the capabilities to add. */}}
{{- define "weft.confined" -}}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL], add: {{ toJson . }}}
{{- end }}

{{/* The kubelet's gRPC probe has no client certificate. */}}
{{- define "weft.probes" -}}
readinessProbe:
  httpGet: {path: /healthz, port: metrics}
  periodSeconds: 5
  timeoutSeconds: 5
  failureThreshold: 12
livenessProbe:
  httpGet: {path: /healthz, port: metrics}
  periodSeconds: 30
  timeoutSeconds: 10
  failureThreshold: 6
{{- end }}
