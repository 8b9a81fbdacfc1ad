# See docs/deploy.md for the Secret `whichnext`, which must exist first.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: whichnext

images:
  - {name: whichnext, newName: whichnext, newTag: 0.1.0}
  - {name: whichnext-gpu, newName: whichnext-gpu, newTag: 0.1.0}

# components: [dask, gpu]

configMapGenerator:
  - name: whichnext
    literals:
      - WHICHNEXT_STORE_CACHE_GB=20  # pod.yaml must allow this much disk, and 5 GB more
      # - WHICHNEXT_PUBLIC_URL=https://labels.example.org
      # - WHICHNEXT_ALLOW_ROOT=s3://BUCKET/images

resources:
  - account.yaml
  - coordinator.yaml
  - feature-extraction.yaml
  - model-training.yaml
  - query-strategy.yaml
  - network.yaml
  - scraping.yaml

patches:
  - path: pod.yaml
    target: {kind: Deployment|StatefulSet}
  - path: http.yaml
    target: {kind: Deployment|StatefulSet, name: coordinator|feature-extraction|model-training|query-strategy}

labels:
  - pairs: {app.kubernetes.io/name: whichnext}
    includeTemplates: true
