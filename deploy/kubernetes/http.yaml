# What the four services have. The kubelet and Prometheus name a pod by its IP address, which a service takes as the
# host when it listens beyond loopback.
apiVersion: apps/v1
kind: Deployment
metadata: {name: any}
spec:
  template:
    spec:
      containers:
        - name: whichnext
          ports: [{name: http, containerPort: 8000}]
          env:
            - name: WHICHNEXT_TOKEN
              valueFrom: {secretKeyRef: {name: whichnext, key: token}}
            - name: WHICHNEXT_METRICS_TOKEN
              valueFrom: {secretKeyRef: {name: whichnext, key: metrics-token}}
          startupProbe:  # ten minutes, for a migration
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 300
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            timeoutSeconds: 8
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 8
            failureThreshold: 6
          lifecycle:
            preStop: {sleep: {seconds: 5}}  # until the Service has stopped sending calls here
