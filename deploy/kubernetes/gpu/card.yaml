apiVersion: apps/v1
kind: Deployment
metadata: {name: any}
spec:
  template:
    spec:
      tolerations: [{key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}]
      containers:
        - name: whichnext
          image: whichnext-gpu
          resources:
            requests: {memory: 4Gi}
            limits: {memory: 12Gi, nvidia.com/gpu: 1}
