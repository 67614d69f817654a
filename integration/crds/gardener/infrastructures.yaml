# A stand-in for Gardener's CRD, with the fields that holdfast and its tests use.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: infrastructures.extensions.gardener.cloud
spec:
  group: extensions.gardener.cloud
  names: {kind: Infrastructure, plural: infrastructures, singular: infrastructure}
  scope: Namespaced
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema:
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              required: [type, region, secretRef]
              properties:
                type: {type: string}
                region: {type: string}
                secretRef:
                  type: object
                  properties:
                    name: {type: string}
                    namespace: {type: string}
            status:
              type: object
              properties:
                providerStatus: {type: object, x-kubernetes-preserve-unknown-fields: true}
