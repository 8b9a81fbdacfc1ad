# For docker-compose.yml. The alerts and the dashboard know each service by the job `whichnext-<service>`.
global:
  # A scrape of the coordinator counts every project's images.
  scrape_interval: 30s
  scrape_timeout: 25s
  evaluation_interval: 30s

rule_files: [alerts.yml]

scrape_configs:
  - job_name: whichnext
    authorization: {credentials_file: /run/secrets/metrics-token}
    static_configs:
      - targets: ["coordinator:8000"]
        labels: {job: whichnext-coordinator}
      - targets: ["feature-extraction:8000"]
        labels: {job: whichnext-feature-extraction}
      - targets: ["model-training:8000"]
        labels: {job: whichnext-model-training}
      - targets: ["query-strategy:8000"]
        labels: {job: whichnext-query-strategy}
