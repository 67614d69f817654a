# A stand-in with the fields that holdfast and its tests use.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: awscontrolplanes.infrastructure.giantswarm.io
spec:
  group: infrastructure.giantswarm.io
  scope: Namespaced
  names: {kind: AWSControlPlane, plural: awscontrolplanes}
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
              properties:
                availabilityZones: {type: array, items: {type: string}}
                instanceType: {type: string}
