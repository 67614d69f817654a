# A stand-in: Gardener serves this kind from its own API server.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: seeds.core.gardener.cloud
spec:
  group: core.gardener.cloud
  scope: Cluster
  names: {kind: Seed, plural: seeds}
  versions:
    - name: v1beta1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              properties:
                provider: {type: object, properties: {type: {type: string}, region: {type: string}}}
                # Both secretRef fields are those of 2022, and credentialsRef is today's.
                secretRef: {type: object, required: [name, namespace], properties: {name: {type: string}, namespace: {type: string}}}
                backup:
                  type: object
                  required: [provider]
                  properties:
                    provider: {type: string}
                    secretRef: {type: object, required: [name, namespace], properties: {name: {type: string}, namespace: {type: string}}}
                    credentialsRef:
                      type: object
                      required: [apiVersion, kind, name, namespace]
                      properties: {apiVersion: {type: string}, kind: {type: string}, name: {type: string}, namespace: {type: string}}
            status:
              type: object
              properties:
                observedGeneration: {type: integer}
                gardener: {type: object, properties: {name: {type: string}, version: {type: string}}}
                conditions:
                  type: array
                  items: {type: object, required: [type, status], properties: {type: {type: string}, status: {type: string}}}
