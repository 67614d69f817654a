# A stand-in for Gardener's CRD, with the fields that holdfast and its tests use.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: bastions.extensions.gardener.cloud
spec:
  group: extensions.gardener.cloud
  names: {kind: Bastion, plural: bastions, singular: bastion}
  scope: Namespaced
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources: {status: {}}
      additionalPrinterColumns:
        - {name: IP, type: string, jsonPath: .status.ingress.ip}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              required: [type, userData, ingress]
              properties:
                type: {type: string}
                class: {type: string}
                userData: {type: string, format: byte}
                ingress:
                  type: array
                  items:
                    type: object
                    required: [ipBlock]
                    properties:
                      ipBlock:
                        type: object
                        required: [cidr]
                        properties:
                          cidr: {type: string}
                          except: {type: array, items: {type: string}}
            status:
              type: object
              properties:
                observedGeneration: {type: integer, format: int64}
                ingress:
                  type: object
                  properties:
                    ip: {type: string}
                    hostname: {type: string}
                lastOperation:
                  type: object
                  required: [type, state, progress, description, lastUpdateTime]
                  properties:
                    type: {type: string}
                    state: {type: string}
                    progress: {type: integer, format: int32}
                    description: {type: string}
                    lastUpdateTime: {type: string, format: date-time}
                lastError:
                  type: object
                  required: [description]
                  properties:
                    description: {type: string}
                    codes: {type: array, items: {type: string}}
                    lastUpdateTime: {type: string, format: date-time}
