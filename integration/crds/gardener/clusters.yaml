# A stand-in for Gardener's CRD, with the fields that holdfast and its tests use.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: clusters.extensions.gardener.cloud
spec:
  group: extensions.gardener.cloud
  names: {kind: Cluster, plural: clusters, singular: cluster}
  scope: Cluster
  versions:
    - name: v1alpha1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              required: [shoot, cloudProfile]
              properties:
                shoot: {type: object, x-kubernetes-preserve-unknown-fields: true}
                cloudProfile: {type: object, x-kubernetes-preserve-unknown-fields: true}
