# A stand-in with the fields that holdfast and its tests use.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: awsmachinedeployments.infrastructure.giantswarm.io
spec:
  group: infrastructure.giantswarm.io
  scope: Namespaced
  names: {kind: AWSMachineDeployment, plural: awsmachinedeployments}
  versions:
    - name: v1alpha3
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              required: [nodePool, provider]
              properties:
                nodePool: {type: object, x-kubernetes-preserve-unknown-fields: true}
                provider:
                  type: object
                  required: [worker]
                  properties:
                    availabilityZones: {type: array, items: {type: string}}
                    worker: {type: object, x-kubernetes-preserve-unknown-fields: true}
