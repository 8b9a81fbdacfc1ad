# One NVIDIA card for every pod that embeds, so that all give the same vectors. List it after `dask`.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - path: card.yaml
    target: {kind: Deployment, name: feature-extraction|dask-worker}
  # Cards are dear, and the use of the CPU says only roughly how busy one is.
  - patch: '[{"op": "replace", "path": "/spec/maxReplicas", "value": 2}]'
    target: {kind: HorizontalPodAutoscaler, name: feature-extraction|dask-worker}
