# Two groups with the same made-up kind. The second is cluster-scoped.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: gadgets.near.holdfast.dev
spec:
  group: near.holdfast.dev
  scope: Namespaced
  names: {kind: Gadget, plural: gadgets, singular: gadget, shortNames: [gdg]}
  versions:
    - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: gadgets.wide.holdfast.dev
spec:
  group: wide.holdfast.dev
  scope: Cluster
  names: {kind: Gadget, plural: gadgets, singular: gadget, shortNames: [gdg]}
  versions:
    - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}
