# For Grafana's provisioning/dashboards folder.
apiVersion: 1
providers:
  - name: Weft
    folder: Weft
    type: file
    options:
      path: /usr/share/weft/grafana/dashboards
