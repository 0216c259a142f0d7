# A whole configuration for a Prometheus on the controller's machine. To add Weft to another, copy
# rule_files and scrape_configs, and put the controller's address in place of localhost, twice.
global:
  scrape_interval: 30s
  evaluation_interval: 30s

rule_files:
  - weft-rules.yml
  - weft-alerts.yml

alerting:
  alertmanagers:
    - static_configs:
        - targets: ["localhost:9093"]

scrape_configs:
  - job_name: weft-controller
    static_configs:
      - targets: ["localhost:24812"]

  - job_name: weft-agent
    http_sd_configs:
      - url: http://localhost:24812/agents
        refresh_interval: 30s
    relabel_configs:
      # A node's series go on when its address changes.
      - source_labels: [__meta_weft_node]
        target_label: instance
