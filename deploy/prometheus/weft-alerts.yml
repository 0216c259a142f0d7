# Needs weft-rules.yml. Only findings and a lost controller are critical, and each finding matches
# exactly one of the first three alerts. To make the links work away from the controller's machine,
# replace file:///usr/share/doc/weft with wherever you serve these docs.
groups:
  - name: weft-findings
    rules:
      - alert: WeftPartFaulty
        expr: |
          max without (symptom) (
            weft:finding:open{symptom!="wrong_data"}
            unless weft:finding:open{symptom="slow", part=~"node|rail|fleet"}
          )
        for: 30s
        labels:
          severity: critical
        annotations:
          summary: &place >-
            Weft blames {{ $labels.part }}
            {{- with $labels.node }}, node {{ . }}{{ end }}
            {{- with $labels.switch }}, switch {{ . }}{{ end }}
            {{- with $labels.gpu }}, GPU {{ . }}{{ end }}
            {{- with $labels.rail }}, rail {{ . }}{{ end }}
          # Looked up, because as labels these would make a new alert whenever a figure moved.
          description: &finding >-
            {{ with printf "weft_finding_info{cluster=%q,part=%q,node=%q,gpu=%q,rail=%q,switch=%q}"
            $labels.cluster $labels.part $labels.node $labels.gpu $labels.rail $labels.switch
            | query }}{{ with (first .).Labels }}{{ .summary }}.
            {{- with .cause }} Cause: {{ . }}.{{ end }}
            {{- with .next_step }} Next: {{ . }}.{{ end }} Evidence: weft explain {{ .id }}
            {{- end }}{{ else }}This was open when the controller last answered.{{ end }}
          runbook_url: file:///usr/share/doc/weft/prometheus.md#weftpartfaulty

      - alert: WeftBandwidthRegressed
        expr: max without (symptom) (weft:finding:open{symptom="slow", part=~"node|rail|fleet"})
        for: 30s
        labels:
          severity: critical
        annotations:
          summary: *place
          description: *finding
          runbook_url: file:///usr/share/doc/weft/prometheus.md#weftbandwidthregressed

      - alert: WeftWrongData
        expr: max without (symptom) (weft:finding:open{symptom="wrong_data"})
        for: 30s
        labels:
          severity: critical
        annotations:
          summary: *place
          description: *finding
          runbook_url: file:///usr/share/doc/weft/prometheus.md#weftwrongdata

  - name: weft-early-signs
    rules:
      - alert: WeftLatencyRegressed
        expr: |
          max by (cluster, node) (
            weft:latency_seconds:best1h
            / on (cluster, hardware, scope) group_left weft:latency_seconds:median
          ) > 1.5
          and on (cluster, node) weft:node:unaccused
          unless on (cluster) weft:finding:open{node=""}
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: Latency has regressed on {{ $labels.node }}
          description: >-
            Its best small all-reduce of the last hour took {{ printf "%.1f" $value }} times as
            long as its peers' did.
          runbook_url: file:///usr/share/doc/weft/prometheus.md#weftlatencyregressed

      - alert: WeftFleetLatencyRegressed
        expr: |
          weft:latency_seconds:median / quantile_over_time(0.5, weft:latency_seconds:median[7d]) > 1.5
          unless on (cluster) weft:finding:open{node=""}
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: Latency has regressed across the fleet, in scope {{ $labels.scope }}
          description: >-
            On {{ $labels.hardware }}, a small all-reduce takes {{ printf "%.1f" $value }} times as
            long as it usually did this week.
          runbook_url: file:///usr/share/doc/weft/prometheus.md#weftfleetlatencyregressed

      # increase() extrapolates, so two flaps can read a little over 2.
      - alert: WeftPortFlapping
        expr: weft:port_flaps:increase15m > 2.5 and on (cluster, node) weft:node:unaccused
        for: 1m
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ $labels.port }} on {{ $labels.node }} is flapping
            {{- with $labels.guid }} (GUID {{ . }}){{ end }}
          description: Its link went down {{ printf "%.0f" $value }} times in 15 minutes.
          runbook_url: file:///usr/share/doc/weft/prometheus.md#weftportflapping

      # A link that goes down or comes up counts one burst of errors, which is no sign.
      - alert: WeftPortErrors
        expr: |
          weft:port_damage:increase15m >= 10
          and on (cluster, node, port) changes(weft_port_errors_total{kind="damage"}[15m]) >= 2
          and on (cluster, node) weft:node:unaccused
          unless weft:port_flaps:increase15m > 0
        for: 1m
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ $labels.port }} on {{ $labels.node }} keeps counting errors
            {{- with $labels.guid }} (GUID {{ . }}){{ end }}
          description: It counted {{ printf "%.0f" $value }} in 15 minutes.
          runbook_url: file:///usr/share/doc/weft/prometheus.md#weftporterrors

  - name: weft-itself
    rules:
      - alert: WeftControllerDown
        expr: |
          max by (cluster) (present_over_time(weft_interval_seconds[1d]))
          unless on (cluster) weft_interval_seconds
          or absent_over_time(weft_interval_seconds[1d])
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: Weft's controller cannot be scraped
          description: No new fault will be reported. Jobs are not affected.
          runbook_url: file:///usr/share/doc/weft/prometheus.md#weftcontrollerdown

      - alert: WeftControllerProblem
        expr: max by (cluster) (weft_controller_problems) > 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: Weft's controller has a problem of its own
          description: weft status names it.
          runbook_url: file:///usr/share/doc/weft/prometheus.md#weftcontrollerproblem

      - alert: WeftAgentDown
        expr: |
          max by (cluster, node) (weft_node_state{state="offline"}) == 1
          and weft:node:unaccused
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: Weft's agent on {{ $labels.node }} is down
          description: It is not connected to the controller, so the node is not watched.
          runbook_url: file:///usr/share/doc/weft/prometheus.md#weftagentdown

      - alert: WeftAgentsNotScraped
        expr: |
          count by (cluster) (
            weft_node_state{state="offline"} == 0 unless on (cluster, node) weft_agent_connected
          )
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: Prometheus cannot scrape some of Weft's agents
          description: "Running agents whose latency and port alerts cannot fire: {{ $value }}."
          runbook_url: file:///usr/share/doc/weft/prometheus.md#weftagentsnotscraped

      - alert: WeftNodesUnprobed
        expr: sum by (cluster) (min_over_time(weft:node:unprobed[15m]) and weft:node:unprobed) > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: Idle nodes are going unprobed
          description: "Idle nodes with no recent reading: {{ $value }}. weft status says why."
          runbook_url: file:///usr/share/doc/weft/prometheus.md#weftnodesunprobed

      # Less than the 30 days at which 90-day certificates are commonly renewed.
      - alert: WeftCredentialsExpiring
        expr: min by (cluster, role) (weft_credentials_expiry_timestamp_seconds) - time() < 21 * 86400
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: Weft's {{ $labels.role }} credentials are expiring
          description: They have {{ humanizeDuration $value }} left.
          runbook_url: file:///usr/share/doc/weft/prometheus.md#weftcredentialsexpiring
