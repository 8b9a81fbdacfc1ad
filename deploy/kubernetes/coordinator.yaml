apiVersion: apps/v1
kind: Deployment
metadata: {name: coordinator}
spec:
  selector:
    matchLabels: &labels {app.kubernetes.io/component: coordinator}
  template:
    metadata: {labels: *labels}
    spec:
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector: {matchLabels: *labels}
      containers:
        - name: whichnext
          image: whichnext
          args: [service, coordinator]
          env:
            - name: NAMESPACE
              valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
            - name: WHICHNEXT_ALLOW_HOST
              value: coordinator coordinator.$(NAMESPACE) coordinator.$(NAMESPACE).svc coordinator.$(NAMESPACE).svc.cluster.local
            - name: WHICHNEXT_DATABASE_URL
              valueFrom: {secretKeyRef: {name: whichnext, key: database-url}}
            - name: WHICHNEXT_FEATURE_EXTRACTION_URL  # once for each part that a call is cut into
              value: http://feature-extraction:8000,http://feature-extraction:8000,http://feature-extraction:8000
            - {name: WHICHNEXT_QUERY_STRATEGY_URL, value: "http://query-strategy:8000"}
            - name: WHICHNEXT_MODEL_TRAINING_URL
              value: http://model-training-0.model-training:8000,http://model-training-1.model-training:8000
          resources:
            requests: {cpu: 1, memory: 1Gi}
            limits: {cpu: 2, memory: 4Gi}
---
apiVersion: v1
kind: Service
metadata: {name: coordinator}
spec:
  selector: {app.kubernetes.io/component: coordinator}
  ports: [{name: http, port: 8000, targetPort: http}]
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: coordinator}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: coordinator}
  minReplicas: 2
  maxReplicas: 4  # each takes up to about 60 connections to PostgreSQL
  metrics:
    - type: Resource
      resource: {name: cpu, target: {type: Utilization, averageUtilization: 70}}
  behavior:
    scaleDown: {stabilizationWindowSeconds: 600}  # a new pod starts with empty caches
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: coordinator}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/component: coordinator}
