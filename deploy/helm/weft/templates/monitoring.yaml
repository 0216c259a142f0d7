{{- $name := include "weft.name" . }}
{{- if .Values.podMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ $name }}
  labels: {{ include "weft.labels" . | fromYaml | merge (dict) .Values.podMonitor.labels | toJson }}
spec:
  selector:
    matchLabels: {{- include "weft.selector" . | nindent 6 }}
  podMetricsEndpoints:
    - port: metrics
      interval: {{ .Values.podMonitor.interval }}
      # The same jobs as in prometheus.yml, and series that go on when a pod is replaced.
      relabelings:
        - sourceLabels: [__meta_kubernetes_pod_label_app_kubernetes_io_component]
          targetLabel: job
          replacement: weft-$1
        - sourceLabels: [__meta_kubernetes_pod_node_name]
          targetLabel: instance
        - {action: labeldrop, regex: pod}
{{- end }}
{{- if .Values.prometheusRule.enabled }}
{{- $groups := list }}
{{- range list "files/weft-rules.yml" "files/weft-alerts.yml" }}
{{- $text := $.Files.Get . | replace "file:///usr/share/doc/weft" (trimSuffix "/" $.Values.prometheusRule.docsUrl) }}
{{- $groups = concat $groups (fromYaml $text).groups }}
{{- end }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ $name }}
  labels: {{ include "weft.labels" . | fromYaml | merge (dict) .Values.prometheusRule.labels | toJson }}
spec:
  groups: {{- toYaml $groups | nindent 4 }}
{{- end }}
{{- if .Values.dashboards.enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}-dashboards
  labels: {{ include "weft.labels" . | fromYaml | merge (dict) .Values.dashboards.labels | toJson }}
data: {{- (.Files.Glob "files/dashboards/*.json").AsConfig | nindent 2 }}
{{- end }}
