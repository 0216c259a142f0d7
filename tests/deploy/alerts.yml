# For `promtool test rules`. Each value lasts a minute. Most cases list all that fires, so that an
# extra alert fails them too.
rule_files:
  - ../../deploy/prometheus/weft-rules.yml
  - ../../deploy/prometheus/weft-alerts.yml
group_eval_order: [weft-verdicts, weft-trends, weft-findings, weft-early-signs, weft-itself]

tests:
  - name: each finding pages once, and says what to do
    interval: 1m
    input_series:
      - &controller {series: weft_interval_seconds, values: 300x600}
      - series: weft_finding_info{part="nic",node="a",rail="3",id="7",symptom="slow",summary="52%",cause="it came up at 200 Gb/s",next_step="reseat it"}
        values: 1x2 stale
      - series: weft_finding_info{part="nic",node="a",rail="3",id="7",symptom="fails",summary="hangs"}
        values: _x3 1x2 stale
      - {series: 'weft_finding_info{part="node",node="b",symptom="slow"}', values: _x10 1x3 stale}
      - {series: 'weft_finding_info{part="rail",rail="1",symptom="slow"}', values: _x10 1x3 stale}
      - {series: 'weft_finding_info{part="fleet",symptom="slow"}', values: _x10 1x3 stale}
      - {series: 'weft_finding_info{part="node",node="c",symptom="fails"}', values: _x10 1x3 stale}
      - {series: 'weft_finding_info{part="uplink",switch="s",symptom="slow"}', values: _x10 1x3 stale}
      - series: weft_finding_info{part="gpu",node="d",gpu="2",UUID="GPU-1",symptom="wrong_data",summary="wrong"}
        values: _x10 1x3 stale
      - {series: 'DCGM_FI_DEV_GPU_TEMP{UUID="GPU-1"}', values: 88x20}
      - {series: 'DCGM_FI_DEV_GPU_TEMP{UUID="GPU-2"}', values: 40x20}
    alert_rule_test:
      - eval_time: 2m
        alertname: WeftPartFaulty
        exp_alerts:
          - exp_labels: {severity: critical, part: nic, node: a, rail: 3}
            exp_annotations:
              summary: Weft blames nic, node a, rail 3
              description: "52%. Cause: it came up at 200 Gb/s. Next: reseat it. Evidence: weft explain 7"
              runbook_url: file:///usr/share/doc/weft/prometheus.md#weftpartfaulty
    promql_expr_test:
      - eval_time: 3m  # new words do not make a new alert
        expr: &firing sum without (alertstate) (ALERTS{alertstate="firing"})
        exp_samples:
          - {labels: '{alertname="WeftPartFaulty",severity="critical",part="nic",node="a",rail="3"}', value: 1}
      - {eval_time: 7m, expr: *firing, exp_samples: []}
      - eval_time: 12m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="WeftBandwidthRegressed",severity="critical",part="node",node="b"}', value: 1}
          - {labels: '{alertname="WeftBandwidthRegressed",severity="critical",part="rail",rail="1"}', value: 1}
          - {labels: '{alertname="WeftBandwidthRegressed",severity="critical",part="fleet"}', value: 1}
          - {labels: '{alertname="WeftPartFaulty",severity="critical",part="node",node="c"}', value: 1}
          - {labels: '{alertname="WeftPartFaulty",severity="critical",part="uplink",switch="s"}', value: 1}
          - {labels: '{alertname="WeftWrongData",severity="critical",part="gpu",node="d",gpu="2"}', value: 1}
      - eval_time: 12m
        expr: DCGM_FI_DEV_GPU_TEMP * on (UUID) group_left (summary) weft_finding_info{part="gpu"}
        exp_samples: [{labels: '{UUID="GPU-1",summary="wrong"}', value: 88}]

  - name: a page stands while its own controller is away, and no longer
    interval: 1m
    input_series:
      - {series: 'weft_interval_seconds{cluster="x"}', values: 300x3 stale _x20 300x9}
      - {series: 'weft_interval_seconds{cluster="y"}', values: 300x40}
      - {series: 'weft_finding_info{cluster="x",part="nic",symptom="slow"}', values: 1x3 stale}
    promql_expr_test:
      - eval_time: 20m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="WeftControllerDown",severity="critical",cluster="x"}', value: 1}
          - {labels: '{alertname="WeftPartFaulty",severity="critical",cluster="x",part="nic"}', value: 1}
      - {eval_time: 26m, expr: *firing, exp_samples: []}

  - name: no data at all is not health
    interval: 1m
    promql_expr_test:
      - {eval_time: 4m, expr: *firing, exp_samples: []}
      - eval_time: 6m
        expr: *firing
        exp_samples: [{labels: '{alertname="WeftControllerDown",severity="critical"}', value: 1}]

  - name: latency accuses a node, but not its partner or one that a job caught after a bad partner
    interval: 1m
    input_series:
      - *controller
      - {series: 'weft_node_info{node="slow",hardware="h"}', values: 1x99}
      - {series: 'weft_node_info{node="partner",hardware="h"}', values: 1x99}
      - {series: 'weft_node_info{node="busy",hardware="h"}', values: 1x99}
      - {series: 'weft_node_info{node="good",hardware="h"}', values: 1x99}
      - {series: 'weft_node_info{node="older",hardware="old"}', values: 1x99}
      - {series: 'weft_node_paused{node="slow"}', values: 0x99}
      - {series: 'weft_node_paused{node="partner"}', values: 0x99}
      - {series: 'weft_node_paused{node="busy"}', values: 0x99}
      - {series: 'weft_node_paused{node="older"}', values: 0x99}
      - {series: 'weft_latency_seconds{node="slow"}', values: 30e-6x99}
      - {series: 'weft_latency_seconds{node="partner"}', values: 10e-6x4 30e-6x30 10e-6x4 30e-6x50}
      - {series: 'weft_latency_seconds{node="busy"}', values: 30e-6x99}
      - {series: 'weft_latency_seconds{node="good"}', values: 10e-6x99}
      - {series: 'weft_latency_seconds{node="older"}', values: 50e-6x99}
      - {series: 'weft_last_success_timestamp_seconds{node="slow"}', values: 0+60x99}
      - {series: 'weft_last_success_timestamp_seconds{node="partner"}', values: 0+60x99}
      - {series: 'weft_last_success_timestamp_seconds{node="busy"}', values: 1x99}
      - {series: 'weft_last_success_timestamp_seconds{node="good"}', values: 0+60x99}
      - {series: 'weft_last_success_timestamp_seconds{node="older"}', values: 0+60x99}
      - {series: 'weft_finding_info{part="nic",node="slow",symptom="slow"}', values: _x80 1x9}
    promql_expr_test:
      - eval_time: 70m
        expr: *firing
        exp_samples: [{labels: '{alertname="WeftLatencyRegressed",severity="warning",node="slow"}', value: 1}]
      - eval_time: 85m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="WeftPartFaulty",severity="critical",part="nic",node="slow"}', value: 1}

  - name: latency that rises everywhere is one alert
    interval: 1m
    input_series:
      - *controller
      - {series: 'weft_node_info{node="a",hardware="h"}', values: 1x300}
      - {series: 'weft_node_paused{node="a"}', values: 0x300}
      - {series: 'weft_latency_seconds{node="a"}', values: 10e-6x100 20e-6x200}
      - {series: 'weft_last_success_timestamp_seconds{node="a"}', values: 0+60x300}
    promql_expr_test:
      - {eval_time: 100m, expr: *firing, exp_samples: []}
      - eval_time: 200m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="WeftFleetLatencyRegressed",severity="warning",hardware="h"}', value: 1}

  - name: ports warn once each, and only of what keeps happening
    interval: 1m
    input_series:
      - *controller
      - {series: 'weft_node_paused{node="a"}', values: 0x60}
      - {series: 'weft_node_paused{node="paused"}', values: 1x60}
      - {series: 'weft_port_errors_total{node="a",port="flaps",guid="0x1",kind="link_down"}', values: 9x20 10 11 12x30}
      - {series: 'weft_port_errors_total{node="a",port="flaps",guid="0x1",kind="damage"}', values: 0x20 50 99 150x30}
      - {series: 'weft_port_errors_total{node="a",port="twice",kind="link_down",counter="x"}', values: 0x20 1 2x30}
      - {series: 'weft_port_errors_total{node="a",port="twice",kind="link_down",counter="y"}', values: 0x20 1 2x30}
      - {series: 'weft_port_errors_total{node="a",port="errs",guid="0x2",kind="damage"}', values: 0x20 6 12x30}
      - {series: 'weft_port_errors_total{node="a",port="burst",kind="damage"}', values: 0x20 500x30}
      - {series: 'weft_port_errors_total{node="a",port="cleared",kind="damage"}', values: 900x20 0x30}
      - {series: 'weft_port_errors_total{node="a",port="congested",kind="traffic"}', values: 0+99x50}
      - {series: 'weft_port_errors_total{node="paused",port="p",kind="link_down"}', values: 0+1x50}
    promql_expr_test:
      - {eval_time: 20m, expr: *firing, exp_samples: []}
      - eval_time: 26m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="WeftPortFlapping",severity="warning",node="a",port="flaps",guid="0x1"}', value: 1}
          - {labels: '{alertname="WeftPortErrors",severity="warning",node="a",port="errs",guid="0x2"}', value: 1}
      - {eval_time: 45m, expr: *firing, exp_samples: []}

  - name: Weft's own troubles, but not busy or paused nodes
    interval: 1m
    input_series:
      - *controller
      - {series: weft_controller_problems, values: 0x20 1x40}
      - {series: 'weft_credentials_expiry_timestamp_seconds{role="agent"}', values: 1815600x60}
      - {series: 'weft_credentials_expiry_timestamp_seconds{role="controller"}', values: 9e7x60}
      - {series: 'weft_node_state{node="down",state="offline"}', values: 0x20 1x40}
      - {series: 'weft_node_state{node="paused",state="offline"}', values: 1x60}
      - {series: 'weft_node_state{node="idle",state="offline"}', values: 0x60}
      - {series: 'weft_node_state{node="idle",state="unknown"}', values: 0x20 1x40}
      - {series: 'weft_node_state{node="busy",state="unknown"}', values: 1x60}
      - {series: 'weft_node_paused{node="down"}', values: 0x60}
      - {series: 'weft_node_paused{node="paused"}', values: 1x60}
      - {series: 'weft_node_paused{node="idle"}', values: 0x60}
      - {series: 'weft_node_paused{node="busy"}', values: 0x60}
      - {series: 'weft_node_busy{node="idle"}', values: 0x60}
      - {series: 'weft_node_busy{node="busy"}', values: 1x60}
      - {series: 'weft_agent_connected{node="down"}', values: 1x20 stale}
      - {series: 'weft_agent_connected{node="idle"}', values: 1x20 stale}
    promql_expr_test:
      - {eval_time: 20m, expr: *firing, exp_samples: []}
      - eval_time: 55m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="WeftControllerProblem",severity="warning"}', value: 1}
          - {labels: '{alertname="WeftCredentialsExpiring",severity="warning",role="agent"}', value: 1}
          - {labels: '{alertname="WeftAgentDown",severity="warning",node="down"}', value: 1}
          - {labels: '{alertname="WeftAgentsNotScraped",severity="warning"}', value: 1}
          - {labels: '{alertname="WeftNodesUnprobed",severity="warning"}', value: 1}
