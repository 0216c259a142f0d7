apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "weft.name" . }}
  labels: {{- include "weft.labels" . | nindent 4 }}
data:
  controller.toml: {{ toToml .Values.controller.config | quote }}
  agent.toml: {{ toToml .Values.agent.config | quote }}
  topology.conf: {{ quote .Values.controller.topology }}
  publish-credentials: {{ .Files.Get "files/publish-credentials" | quote }}
