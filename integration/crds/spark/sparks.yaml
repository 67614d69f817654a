# A stand-in for a pool's bootstrap configuration. holdfast reads only its metadata.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: sparks.core.giantswarm.io
spec:
  group: core.giantswarm.io
  scope: Namespaced
  names: {kind: Spark, plural: sparks}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      schema:
        openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
