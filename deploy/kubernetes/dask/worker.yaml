# It has no probe: it listens on no known port, and restarts its own process after a crash.
apiVersion: apps/v1
kind: Deployment
metadata: {name: dask-worker}
spec:
  strategy: {type: Recreate}
  selector:
    matchLabels: &labels {app.kubernetes.io/component: dask-worker}
  template:
    metadata: {labels: *labels}
    spec:
      containers:
        - name: whichnext
          image: whichnext
          args: [cluster, worker]
          resources:
            requests: {cpu: 4, memory: 2Gi}
            limits: {cpu: 4, memory: 6Gi}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: dask-worker}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: dask-worker}
  minReplicas: 1
  maxReplicas: 16
  metrics:
    - type: Resource
      resource: {name: cpu, target: {type: Utilization, averageUtilization: 70}}
  behavior:
    scaleDown: {stabilizationWindowSeconds: 600}  # a new pod starts with empty caches
