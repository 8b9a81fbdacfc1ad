# For a Prometheus of your own in the namespace `monitoring`.
rule_files: [alerts.yml]

scrape_configs:
  - job_name: whichnext
    scrape_interval: 30s
    scrape_timeout: 25s
    authorization: {credentials_file: /etc/prometheus/secrets/whichnext/metrics-token}
    dns_sd_configs:
      - type: A
        port: 8000
        names:
          - coordinator-pods.whichnext.svc.cluster.local
          - feature-extraction-pods.whichnext.svc.cluster.local
          - model-training-pods.whichnext.svc.cluster.local
          - query-strategy-pods.whichnext.svc.cluster.local
    relabel_configs:
      - source_labels: [__meta_dns_name]
        regex: (.+)-pods\..+
        replacement: whichnext-$1
        target_label: job
