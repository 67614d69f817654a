# A stand-in with some of upstream's fields, as closed and as strict as they are there.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: azuremachinepools.exp.infrastructure.cluster.x-k8s.io
spec:
  group: exp.infrastructure.cluster.x-k8s.io
  scope: Namespaced
  names: {kind: AzureMachinePool, plural: azuremachinepools}
  versions:
    - name: v1alpha3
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
                        maxPrice: {type: string}
                    osDisk:
                      type: object
                      required: [osType, diskSizeGB, managedDisk]
                      properties:
                        osType: {type: string}
                        diskSizeGB: {type: integer}
                        cachingType: {type: string}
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
                          cachingType: {type: string}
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
                    required: [type, status]
                    properties:
                      type: {type: string}
                      status: {type: string}
                      reason: {type: string}
                      message: {type: string}
                      lastTransitionTime: {type: string, format: date-time}
                longRunningOperationState:
                  type: object
                  required: [type]
                  properties:
                    type: {type: string}
                    name: {type: string}
                    resourceGroup: {type: string}
                    futureData: {type: string}
