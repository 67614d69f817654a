# A stand-in with some of upstream's fields, as closed and as strict as they are there.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: machinepools.exp.cluster.x-k8s.io
spec:
  group: exp.cluster.x-k8s.io
  scope: Namespaced
  names: {kind: MachinePool, plural: machinepools}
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
              required: [clusterName, template]
              properties:
                clusterName: {type: string, minLength: 1}
                replicas: {type: integer}
                minReadySeconds: {type: integer}
                failureDomains: {type: array, items: {type: string}}
                providerIDList: {type: array, items: {type: string}}
                strategy:
                  type: object
                  properties:
                    type: {type: string}
                    rollingUpdate:
                      type: object
                      properties:
                        maxSurge: {x-kubernetes-int-or-string: true}
                        maxUnavailable: {x-kubernetes-int-or-string: true}
                template:
                  type: object
                  properties:
                    metadata:
                      type: object
                      properties:
                        labels: {type: object, additionalProperties: {type: string}}
                        annotations: {type: object, additionalProperties: {type: string}}
                        name: {type: string}
                        generateName: {type: string}
                        namespace: {type: string}
                    spec:
                      type: object
                      required: [clusterName, bootstrap, infrastructureRef]
                      properties:
                        clusterName: {type: string}
                        version: {type: string}
                        bootstrap:
                          type: object
                          properties:
                            configRef: {type: object, x-kubernetes-preserve-unknown-fields: true}
                            dataSecretName: {type: string}
                            data: {type: string}
                        infrastructureRef:
                          type: object
                          properties:
                            apiVersion: {type: string}
                            kind: {type: string}
                            namespace: {type: string}
                            name: {type: string}
                            uid: {type: string}
                            resourceVersion: {type: string}
            status:
              type: object
              properties:
                phase: {type: string}
                replicas: {type: integer}
                readyReplicas: {type: integer}
                infrastructureReady: {type: boolean}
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
