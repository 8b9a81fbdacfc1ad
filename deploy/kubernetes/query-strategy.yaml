apiVersion: apps/v1
kind: Deployment
metadata: {name: query-strategy}
spec:
  selector:
    matchLabels: &labels {app.kubernetes.io/component: query-strategy}
  template:
    metadata: {labels: *labels}
    spec:
      containers:
        - name: whichnext
          image: whichnext
          args: [service, query-strategy]
          env:
            - {name: WHICHNEXT_ALLOW_HOST, value: query-strategy}
          resources:
            requests: {cpu: 500m, memory: 512Mi}
            limits: {cpu: 2, memory: 2Gi}
---
apiVersion: v1
kind: Service
metadata: {name: query-strategy}
spec:
  selector: {app.kubernetes.io/component: query-strategy}
  ports: [{name: http, port: 8000, targetPort: http}]
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: query-strategy}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: query-strategy}
  minReplicas: 1
  maxReplicas: 4
  metrics:
    - type: Resource
      resource: {name: cpu, target: {type: Utilization, averageUtilization: 70}}
  behavior:
    scaleDown: {stabilizationWindowSeconds: 600}  # a new pod starts with empty caches
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: query-strategy}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/component: query-strategy}
