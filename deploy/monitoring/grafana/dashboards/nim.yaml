apiVersion: 1
providers:
  - {name: nimkit, type: file, options: {path: /etc/grafana/dashboards}}
