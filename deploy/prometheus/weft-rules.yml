# Recording rules, which the alerts and the dashboards need. A `cluster` label, if the scraper adds
# one, keeps the fleets of several controllers apart.
groups:
  - name: weft-verdicts
    rules:
      # While the controller is away its findings stand, or their pages would resolve.
      - record: weft:finding:open
        expr: |
          max by (cluster, part, node, gpu, rail, switch, symptom) (weft_finding_info)
          or
          (weft:finding:open unless on (cluster) weft_interval_seconds)

      - record: weft:node:watched
        expr: max by (cluster, node) (weft_node_paused == bool 0) == 1

      # What a finding on the node explains needs no alert of its own.
      - record: weft:node:unaccused
        expr: weft:node:watched unless on (cluster, node) weft:finding:open

      - record: weft:node:unprobed
        expr: |
          max by (cluster, node) (weft_node_state{state="unknown"})
          * max by (cluster, node) (1 - weft_node_busy)
          * max by (cluster, node) (1 - weft_node_paused)

      - record: weft:nodes:count
        expr: sum by (cluster, state) (weft_node_state and on (cluster, node) weft:node:watched)

      - record: weft:version_nodes:count
        expr: count by (cluster, component, version) (weft_node_version_info)

  - name: weft-trends
    rules:
      - record: weft:node_hardware:info
        expr: max by (cluster, node, hardware) (weft_node_info)

      - record: weft:expectation_ratio:median
        expr: quantile by (cluster, scope, rail) (0.5, weft_expectation_ratio)

      - record: weft:bus_bandwidth_bytes_per_second:median
        expr: |
          quantile by (cluster, hardware, scope) (
            0.5,
            weft_bus_bandwidth_bytes_per_second
            * on (cluster, node) group_left (hardware) weft:node_hardware:info
          )

      # A slow partner raises a reading too, but not the best of three.
      - record: weft:latency_seconds:best1h
        expr: |
          min by (cluster, node, scope, rail) (
            min_over_time(weft_latency_seconds[1h])
            and changes(weft_last_success_timestamp_seconds[1h]) >= 3
          )
          * on (cluster, node) group_left (hardware) weft:node_hardware:info

      - record: weft:latency_seconds:median
        expr: quantile by (cluster, hardware, scope) (0.5, weft:latency_seconds:best1h)

      # An RDMA port and its interface count the same flaps.
      - record: weft:port_flaps:increase15m
        expr: |
          max by (cluster, node, rail, port, guid) (
            increase(weft_port_errors_total{kind="link_down"}[15m])
          )

      - record: weft:port_damage:increase15m
        expr: |
          sum by (cluster, node, rail, port, guid) (
            increase(weft_port_errors_total{kind="damage"}[15m])
          )
