# A whole configuration that posts to a webhook. Put your own receivers in its place.
route:
  receiver: webhook
  # Fifty agents that a power cut takes make one message.
  group_by: [alertname, cluster]
  group_wait: 30s
  group_interval: 5m
  routes:
    # Each fault is a page of its own.
    - matchers: [severity="critical"]
      group_by: ["..."]

receivers:
  - name: webhook
    webhook_configs:
      - url: http://localhost:5001/
