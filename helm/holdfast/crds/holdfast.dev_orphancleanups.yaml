---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: orphancleanups.holdfast.dev
spec:
  group: holdfast.dev
  names:
    categories:
    - holdfast
    kind: OrphanCleanup
    listKind: OrphanCleanupList
    plural: orphancleanups
    singular: orphancleanup
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.chain
      name: Chain
      type: string
    - jsonPath: .spec.requester
      name: By
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .spec.reason
      name: Reason
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          OrphanCleanup is a reviewed list of what one vanished cluster has left. Deleting it deletes those
          things, but only if a person has confirmed it. It is in the namespace of the Secret that it uses.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: OrphanCleanupSpec is what may be deleted, with which credentials,
              and on whose word.
            properties:
              chain:
                enum:
                - tccp
                - bastion
                type: string
              deleteBuckets:
                description: DeleteBuckets is the same for a bucket, which goes with
                  all that is in it.
                type: boolean
              deleteKey:
                description: DeleteKey is the same for a key, without which snapshots
                  and backups may be unreadable.
                type: boolean
              deleteVolumes:
                description: DeleteVolumes is the consent that a volume needs, even
                  if it is listed.
                type: boolean
              identifiers:
                additionalProperties:
                  type: string
                description: Identifiers are the cluster's, as its OrphanScan gives
                  them.
                maxProperties: 50
                type: object
              object:
                description: Object is the one that vanished, if the scan names it.
                  A bastion's parts are found by its name.
                properties:
                  apiVersion:
                    description: APIVersion is empty for a cloud resource.
                    type: string
                  cluster:
                    description: Cluster is set for an object that lives on another
                      API server.
                    type: string
                  detail:
                    description: Detail says why it blocks, or why it is kept.
                    type: string
                  kind:
                    type: string
                  name:
                    description: Name is the object's name or the cloud resource's
                      id.
                    type: string
                  namespace:
                    type: string
                required:
                - kind
                - name
                type: object
              reason:
                maxLength: 1024
                minLength: 1
                type: string
              requester:
                description: Requester is who the request said it came from. The API
                  server's audit log is the proof.
                maxLength: 1024
                type: string
              secret:
                description: Secret has the credentials.
                maxLength: 253
                minLength: 1
                type: string
              things:
                description: Things are the only ones that may be deleted, each with
                  the kind and name that the scan gives it.
                items:
                  description: Ref names a Kubernetes object or a cloud resource.
                  properties:
                    apiVersion:
                      description: APIVersion is empty for a cloud resource.
                      type: string
                    cluster:
                      description: Cluster is set for an object that lives on another
                        API server.
                      type: string
                    detail:
                      description: Detail says why it blocks, or why it is kept.
                      type: string
                    kind:
                      type: string
                    name:
                      description: Name is the object's name or the cloud resource's
                        id.
                      type: string
                    namespace:
                      type: string
                  required:
                  - kind
                  - name
                  type: object
                maxItems: 500
                minItems: 1
                type: array
            required:
            - chain
            - identifiers
            - reason
            - secret
            - things
            type: object
            x-kubernetes-validations:
            - message: a reviewed list cannot change
              rule: self == oldSelf
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources: {}
