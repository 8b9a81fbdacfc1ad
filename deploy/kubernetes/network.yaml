# Who may call whom. Outgoing calls are open, as only you know where PostgreSQL, S3 and your webhooks are.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: only-monitoring}
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: whichnext}
  policyTypes: [Ingress]
  ingress:
    - from: [{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: monitoring}}}]
      ports: [{port: http}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: clients-to-coordinator}
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/component: coordinator}
  policyTypes: [Ingress]
  ingress:
    - from: [{namespaceSelector: {matchLabels: {whichnext-client: "true"}}}]
      ports: [{port: http}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: coordinator-to-workers}
spec:
  podSelector:
    matchExpressions:
      - {key: app.kubernetes.io/component, operator: In, values: [feature-extraction, model-training, query-strategy]}
  policyTypes: [Ingress]
  ingress:
    - from: [{podSelector: {matchLabels: {app.kubernetes.io/component: coordinator}}}]
      ports: [{port: http}]
