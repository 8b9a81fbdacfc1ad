# Every coordinator reports the same counts of a project, hence `max by (project)`.
groups:
  - name: whichnext-service
    rules:
      - alert: WhichnextServiceDown
        expr: |
          max by (job) (up{job=~"whichnext-.+"}) == 0
          or absent(up{job="whichnext-coordinator"})
          or absent(up{job="whichnext-feature-extraction"})
          or absent(up{job="whichnext-model-training"})
          or absent(up{job="whichnext-query-strategy"})
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No replica of {{ $labels.job }} gives its metrics.
          remedy: Read its log. A coordinator also fails its scrape while the database is down.

      - alert: WhichnextReplicaDown
        expr: up{job=~"whichnext-.+"} == 0 and on (job) up == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} of {{ $labels.job }} is down, and the other replicas do its work."
          remedy: Read its log.

      - alert: WhichnextWorkerUnreachable
        expr: max by (instance, service) (whichnext_worker_up) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} reaches no replica of {{ $labels.service }}."
          remedy: Check the worker's URL and the network. Labels are still accepted.

      - alert: WhichnextRestarting
        expr: changes(whichnext_process_start_time_seconds[30m]) >= 3
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} of {{ $labels.job }} keeps restarting."
          remedy: Read its log, and see whether it ran out of memory.

      - alert: WhichnextLabelsFailing
        expr: |
          sum(increase(whichnext_http_requests_total{method="POST", route=~"(/projects/.project.)?/labels", status=~"5.."}[5m])) > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: Labels cannot be saved.
          remedy: Check the database and its disk.

      - alert: WhichnextRequestsFailing
        expr: |
          sum by (service) (rate(whichnext_http_requests_total{route!~"/healthz|/readyz|/metrics", status=~"5.."}[5m]))
          / sum by (service) (rate(whichnext_http_requests_total{route!~"/healthz|/readyz|/metrics"}[5m])) > 0.05
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Over 5% of the requests to {{ $labels.service }} fail.
          remedy: Find a failed request in its log, and follow the request id through the others.

      - alert: WhichnextBatchesSlow
        expr: |
          histogram_quantile(0.95, sum by (le) (rate(whichnext_http_request_seconds_bucket{route=~".*/next-batch"}[10m]))) > 5
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: One batch in twenty takes over 5 seconds.
          remedy: Give model-training more cores, or on S3 a larger WHICHNEXT_STORE_CACHE_GB.

      - alert: WhichnextWorkersFull
        expr: |
          sum by (service) (rate(whichnext_worker_calls_total{outcome="busy"}[5m]))
          / sum by (service) (rate(whichnext_worker_calls_total[5m])) > 0.1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.service }} turns away over a tenth of its calls."
          remedy: Start more replicas.

  - name: whichnext-projects
    rules:
      - alert: WhichnextEmbeddingStalled
        expr: |
          max by (project) (whichnext_embedding_queue_depth) > 0
          and max by (project) (changes(whichnext_pool_images{state=~"embedded|failed"}[15m])) == 0
          and on () max(whichnext_job_queue_depth{kind="embed"}) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Images of {{ $labels.project }} are waiting, and none is being embedded.
          remedy: Read `problem` in the project's status.

      - alert: WhichnextQuotaNearlyFull
        expr: |
          max by (project, resource) (whichnext_project_usage) / max by (project, resource) (whichnext_project_quota) > 0.9
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.project }} has used over 90% of its quota of {{ $labels.resource }}."
          remedy: Raise the quota, or remove images.

      - alert: WhichnextUnfamiliarImages
        expr: max by (project) (whichnext_drift_novel_share and whichnext_drift_predictions >= 200) > 0.25
        for: 30m
        labels: {severity: info}
        annotations:
          summary: Over a quarter of the latest images sent to {{ $labels.project }} fit no class.
          remedy: Add some of them to the pool, and label them.

      - alert: WhichnextClassMixShifted
        expr: max by (project) (whichnext_drift_mix_shift and whichnext_drift_predictions >= 200) > 0.4
        for: 1h
        labels: {severity: info}
        annotations:
          summary: The classes predicted for {{ $labels.project }} are far from those of its pool.
          remedy: An audit of the pool says little about this traffic. Add some of it, and audit again.
