# promtool test rules alerts_test.yml. Each case has series that must fire beside like ones that must not.
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: a service is down when all its replicas are, or when it has none
    interval: 1m
    input_series:
      - {series: 'up{job="whichnext-coordinator", instance="a"}', values: 0x20}
      - {series: 'up{job="whichnext-coordinator", instance="b"}', values: 1x20}
      - {series: 'up{job="whichnext-feature-extraction", instance="c"}', values: 0x20}
      - {series: 'up{job="whichnext-model-training", instance="d"}', values: 1x18 0 0}
      - {series: 'up{job="another", instance="e"}', values: 0x20}
    promql_expr_test:
      - expr: count by (alertname, job, instance, service, project) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="WhichnextServiceDown", job="whichnext-feature-extraction"}', value: 1}
          - {labels: '{alertname="WhichnextServiceDown", job="whichnext-query-strategy"}', value: 1}
          - {labels: '{alertname="WhichnextReplicaDown", job="whichnext-coordinator", instance="a"}', value: 1}

  - name: a worker that one coordinator cannot reach, one that is full, and one that restarts
    interval: 1m
    input_series:
      - {series: 'whichnext_worker_up{instance="a", service="model-training", replica="0"}', values: 0x30}
      - {series: 'whichnext_worker_up{instance="a", service="model-training", replica="1"}', values: 0x30}
      - {series: 'whichnext_worker_up{instance="b", service="model-training", replica="0"}', values: 0x30}
      - {series: 'whichnext_worker_up{instance="b", service="model-training", replica="1"}', values: 1x30}
      - {series: 'whichnext_worker_calls_total{service="query-strategy", outcome="busy"}', values: 0+20x30}
      - {series: 'whichnext_worker_calls_total{service="query-strategy", outcome="ok"}', values: 0+80x30}
      - {series: 'whichnext_worker_calls_total{service="model-training", outcome="busy"}', values: 0+5x30}
      - {series: 'whichnext_worker_calls_total{service="model-training", outcome="ok"}', values: 0+95x30}
      - {series: 'whichnext_process_start_time_seconds{instance="a"}', values: 1x9 2x9 3x4 4x5}
      - {series: 'whichnext_process_start_time_seconds{instance="b"}', values: 1x9 2x20}
    promql_expr_test:
      - expr: &others count by (alertname, instance, service, project) (ALERTS{alertstate="firing", job=""})
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="WhichnextWorkerUnreachable", instance="a", service="model-training"}', value: 1}
          - {labels: '{alertname="WhichnextWorkersFull", service="query-strategy"}', value: 1}
          - {labels: '{alertname="WhichnextRestarting", instance="a"}', value: 1}

  - name: failed labels count and refused ones do not, and probes hide no failure
    interval: 1m
    input_series:
      - series: whichnext_http_requests_total{service="coordinator", method="POST", route="/projects/{project}/labels", status="503"}
        values: 0x14 1+1x15
      - series: whichnext_http_requests_total{service="coordinator", method="POST", route="/labels", status="422"}
        values: 0+5x30
      - series: whichnext_http_requests_total{service="coordinator", method="GET", route="/readyz", status="200"}
        values: 0+100x30
    promql_expr_test:
      - {expr: *others, eval_time: 14m, exp_samples: []}
      - expr: *others
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="WhichnextLabelsFailing"}', value: 1}
          - {labels: '{alertname="WhichnextRequestsFailing", service="coordinator"}', value: 1}

  - name: batches are slow once a tenth of them are
    interval: 1m
    input_series:
      - {series: 'whichnext_http_request_seconds_bucket{route="/next-batch", le="5.0"}', values: 0+100x20 2090+90x39}
      - {series: 'whichnext_http_request_seconds_bucket{route="/next-batch", le="10.0"}', values: 0+100x60}
      - {series: 'whichnext_http_request_seconds_bucket{route="/next-batch", le="+Inf"}', values: 0+100x60}
    promql_expr_test:
      - {expr: *others, eval_time: 20m, exp_samples: []}
      - {expr: *others, eval_time: 60m, exp_samples: [{labels: '{alertname="WhichnextBatchesSlow"}', value: 1}]}

  - name: a long queue that moves is not stalled
    interval: 1m
    input_series:
      - {series: 'whichnext_job_queue_depth{kind="embed"}', values: 2x40}
      - {series: 'whichnext_embedding_queue_depth{project="stuck"}', values: 50x40}
      - {series: 'whichnext_pool_images{project="stuck", state="embedded"}', values: 7x40}
      - {series: 'whichnext_embedding_queue_depth{project="moving"}', values: 9000x40}
      - {series: 'whichnext_pool_images{project="moving", state="embedded"}', values: 0+100x40}
      - {series: 'whichnext_pool_images{project="moving", state="failed"}', values: 0x40}
      - {series: 'whichnext_embedding_queue_depth{project="done"}', values: 0x40}
      - {series: 'whichnext_pool_images{project="done", state="embedded"}', values: 7x40}
    promql_expr_test:
      - expr: *others
        eval_time: 40m
        exp_samples: [{labels: '{alertname="WhichnextEmbeddingStalled", project="stuck"}', value: 1}]

  - name: quotas and drift, where a few predictions say nothing
    interval: 1m
    input_series:
      - {series: 'whichnext_project_usage{project="full", resource="images"}', values: 95x70}
      - {series: 'whichnext_project_quota{project="full", resource="images"}', values: 100x70}
      - {series: 'whichnext_project_usage{project="unlimited", resource="images"}', values: 95x70}
      - {series: 'whichnext_drift_predictions{project="many"}', values: 500x70}
      - {series: 'whichnext_drift_novel_share{project="many"}', values: 0.5x70}
      - {series: 'whichnext_drift_mix_shift{project="many"}', values: 0.5x70}
      - {series: 'whichnext_drift_predictions{project="few"}', values: 3x70}
      - {series: 'whichnext_drift_novel_share{project="few"}', values: 1x70}
      - {series: 'whichnext_drift_mix_shift{project="few"}', values: 1x70}
    promql_expr_test:
      - expr: *others
        eval_time: 70m
        exp_samples:
          - {labels: '{alertname="WhichnextQuotaNearlyFull", project="full"}', value: 1}
          - {labels: '{alertname="WhichnextUnfamiliarImages", project="many"}', value: 1}
          - {labels: '{alertname="WhichnextClassMixShifted", project="many"}', value: 1}
