global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [alerts.yaml]

# The rules and the dashboard select by these job names.
scrape_configs:
  - job_name: nim
    metrics_path: /v1/metrics
    static_configs:
      - targets: ["nim:8000"]
  - job_name: gateway
    static_configs:
      - targets: ["nimkit-gateway:9090"]
