# A stand-in: Gardener serves this kind from its own API server.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: gardenlets.seedmanagement.gardener.cloud
spec:
  group: seedmanagement.gardener.cloud
  scope: Namespaced
  names: {kind: Gardenlet, plural: gardenlets}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec: {type: object, x-kubernetes-preserve-unknown-fields: true}
