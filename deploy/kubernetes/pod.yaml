# What every pod has.
apiVersion: apps/v1
kind: Deployment
metadata: {name: any}
spec:
  template:
    spec:
      serviceAccountName: whichnext
      enableServiceLinks: false  # a Service named whichnext would set WHICHNEXT_PORT
      terminationGracePeriodSeconds: 45
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: whichnext
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          envFrom:
            - configMapRef: {name: whichnext}
            - secretRef: {name: whichnext-s3, optional: true}
          env:
            - name: WHICHNEXT_STORE_URL
              valueFrom: {secretKeyRef: {name: whichnext, key: store-url}}
            # BLAS would start a thread for each core of the node, whatever the limit.
            - name: OMP_NUM_THREADS
              valueFrom: {resourceFieldRef: {resource: limits.cpu}}
          resources:
            requests: {ephemeral-storage: 5Gi}
            limits: {ephemeral-storage: 30Gi}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: cache, mountPath: /cache}
            - {name: weights, mountPath: /weights}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: data, emptyDir: {}}
        - {name: cache, emptyDir: {}}
        - {name: weights, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
