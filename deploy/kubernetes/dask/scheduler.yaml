apiVersion: apps/v1
kind: Deployment
metadata: {name: dask-scheduler}
spec:
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels: &labels {app.kubernetes.io/component: dask-scheduler}
  template:
    metadata: {labels: *labels}
    spec:
      containers:
        - name: whichnext
          image: whichnext
          args: [cluster, scheduler]
          ports: [{name: dask, containerPort: 8786}]
          startupProbe:  # only at the start, as it is no TLS client
            tcpSocket: {port: dask}
            failureThreshold: 30
          resources:
            requests: {cpu: 500m, memory: 512Mi}
            limits: {cpu: 1, memory: 2Gi}
---
apiVersion: v1
kind: Service
metadata: {name: dask-scheduler}
spec:
  selector: {app.kubernetes.io/component: dask-scheduler}
  ports: [{name: dask, port: 8786, targetPort: dask}]
