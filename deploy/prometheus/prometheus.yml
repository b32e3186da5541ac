global:
  scrape_interval: 15s
  evaluation_interval: 15s
rule_files:
  - clawherd-alerts.yaml
scrape_configs:
  - job_name: clawherd # the rules and the dashboard select this name
    static_configs:
      - targets: [clawherd:9477]
