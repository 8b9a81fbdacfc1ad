# Coordinators name each pod, and send a project to the same one, where its vectors and model are cached. So this one
# is not autoscaled: change `replicas` and the list in coordinator.yaml together.
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: model-training}
spec:
  replicas: 2
  serviceName: model-training
  podManagementPolicy: Parallel
  selector:
    matchLabels: &labels {app.kubernetes.io/component: model-training}
  template:
    metadata: {labels: *labels}
    spec:
      containers:
        - name: whichnext
          image: whichnext
          args: [service, model-training]
          env:
            - name: POD
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - {name: WHICHNEXT_ALLOW_HOST, value: $(POD).model-training}
          resources:
            requests: {cpu: 2, memory: 2Gi}
            limits: {cpu: 4, memory: 8Gi}
---
apiVersion: v1
kind: Service
metadata: {name: model-training}
spec:
  clusterIP: None
  selector: {app.kubernetes.io/component: model-training}
  ports: [{name: http, port: 8000, targetPort: http}]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: model-training}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/component: model-training}
