# A stand-in. Rancher builds this CRD in code, with a free-form spec and status.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: clusters.management.cattle.io
spec:
  group: management.cattle.io
  scope: Cluster
  names: {kind: Cluster, plural: clusters}
  versions:
    - name: v3
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
