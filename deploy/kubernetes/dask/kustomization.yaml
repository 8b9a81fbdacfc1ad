# Bulk embedding and prediction on Dask. It needs the Secret `whichnext-dask`, with ca.crt, tls.crt and tls.key.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources: [scheduler.yaml, worker.yaml, network.yaml]
patches:
  - path: tls.yaml
    target: {kind: Deployment, name: coordinator|dask-scheduler|dask-worker}
