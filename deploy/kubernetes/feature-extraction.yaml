apiVersion: apps/v1
kind: Deployment
metadata: {name: feature-extraction}
spec:
  # Pods of two releases behind one name could disagree on the encoder, and each change would embed the pools again.
  strategy: {type: Recreate}
  selector:
    matchLabels: &labels {app.kubernetes.io/component: feature-extraction}
  template:
    metadata: {labels: *labels}
    spec:
      containers:
        - name: whichnext
          image: whichnext
          args: [service, feature-extraction]
          env:
            - {name: WHICHNEXT_ALLOW_HOST, value: feature-extraction}
          resources:
            requests: {cpu: 2, memory: 2Gi}
            limits: {cpu: 4, memory: 6Gi}
---
apiVersion: v1
kind: Service
metadata: {name: feature-extraction}
spec:
  selector: {app.kubernetes.io/component: feature-extraction}
  ports: [{name: http, port: 8000, targetPort: http}]
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: feature-extraction}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: feature-extraction}
  minReplicas: 1
  maxReplicas: 8
  metrics:
    - type: Resource
      resource: {name: cpu, target: {type: Utilization, averageUtilization: 70}}
  behavior:
    scaleDown: {stabilizationWindowSeconds: 600}  # a new pod starts with empty caches
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: feature-extraction}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/component: feature-extraction}
