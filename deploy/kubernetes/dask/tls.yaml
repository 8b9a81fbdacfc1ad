apiVersion: apps/v1
kind: Deployment
metadata: {name: any}
spec:
  template:
    spec:
      containers:
        - name: whichnext
          env:
            - {name: WHICHNEXT_DASK_URL, value: "tls://dask-scheduler:8786"}
            - {name: WHICHNEXT_DASK_CA, value: /etc/dask-tls/ca.crt}
            - {name: WHICHNEXT_DASK_CERT, value: /etc/dask-tls/tls.crt}
            - {name: WHICHNEXT_DASK_KEY, value: /etc/dask-tls/tls.key}
          volumeMounts: [{name: dask-tls, mountPath: /etc/dask-tls, readOnly: true}]
      volumes:
        - {name: dask-tls, secret: {secretName: whichnext-dask}}
