# A stand-in: Gardener serves this kind from its own API server.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: managedseeds.seedmanagement.gardener.cloud
spec:
  group: seedmanagement.gardener.cloud
  scope: Namespaced
  names: {kind: ManagedSeed, plural: managedseeds}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources: {status: {}}
      selectableFields:
        - jsonPath: .spec.shoot.name
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              properties:
                shoot: {type: object, properties: {name: {type: string}}}
