# These names resolve to every pod, ready or not, so Prometheus finds them with no rights in the cluster.
apiVersion: v1
kind: Service
metadata: {name: coordinator-pods}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {app.kubernetes.io/component: coordinator}
---
apiVersion: v1
kind: Service
metadata: {name: feature-extraction-pods}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {app.kubernetes.io/component: feature-extraction}
---
apiVersion: v1
kind: Service
metadata: {name: model-training-pods}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {app.kubernetes.io/component: model-training}
---
apiVersion: v1
kind: Service
metadata: {name: query-strategy-pods}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {app.kubernetes.io/component: query-strategy}
