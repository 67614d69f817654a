# A stand-in with some of upstream's fields, as closed and as strict as they are there.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: azuremachinepools.infrastructure.cluster.x-k8s.io
spec:
  group: infrastructure.cluster.x-k8s.io
  scope: Namespaced
  names: {kind: AzureMachinePool, plural: azuremachinepools}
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
              required: [location, template]
              properties:
                location: {type: string}
                providerID: {type: string}
                roleAssignmentName: {type: string}
                identity: {type: string, default: None, enum: [None, SystemAssigned, UserAssigned]}
                additionalTags: {type: object, additionalProperties: {type: string}}
                providerIDList: {type: array, items: {type: string}}
                strategy:
                  type: object
                  default: {type: RollingUpdate, rollingUpdate: {maxSurge: 1}}
                  properties:
                    type: {type: string, default: RollingUpdate}
                    rollingUpdate: {type: object, x-kubernetes-preserve-unknown-fields: true}
                template:
                  type: object
                  required: [vmSize, sshPublicKey, osDisk]
                  properties:
                    vmSize: {type: string}
                    sshPublicKey: {type: string}
                    acceleratedNetworking: {type: boolean}
                    spotVMOptions:
                      type: object
                      properties:
                        maxPrice: {x-kubernetes-int-or-string: true, pattern: '^[-+]?[0-9.]+[a-zA-Z]*$'}
                    osDisk:
                      type: object
                      required: [osType]
                      properties:
                        osType: {type: string}
                        diskSizeGB: {type: integer}
                        cachingType: {type: string, enum: [None, ReadOnly, ReadWrite]}
                        managedDisk:
                          type: object
                          properties:
                            storageAccountType: {type: string}
                    dataDisks:
                      type: array
                      items:
                        type: object
                        required: [nameSuffix, diskSizeGB]
                        properties:
                          nameSuffix: {type: string}
                          diskSizeGB: {type: integer}
                          lun: {type: integer}
                          cachingType: {type: string, enum: [None, ReadOnly, ReadWrite]}
            status:
              type: object
              properties:
                ready: {type: boolean}
                replicas: {type: integer}
                version: {type: string}
                provisioningState: {type: string}
                conditions:
                  type: array
                  items:
                    type: object
                    required: [type, status, lastTransitionTime]
                    properties:
                      type: {type: string}
                      status: {type: string}
                      reason: {type: string}
                      message: {type: string}
                      lastTransitionTime: {type: string, format: date-time}
