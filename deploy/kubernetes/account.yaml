# It has no rights in the cluster. Bind it to a cloud role to reach S3 without keys.
apiVersion: v1
kind: ServiceAccount
metadata: {name: whichnext}
automountServiceAccountToken: false
