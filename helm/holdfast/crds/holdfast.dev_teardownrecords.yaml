---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: teardownrecords.holdfast.dev
spec:
  group: holdfast.dev
  names:
    categories:
    - holdfast
    kind: TeardownRecord
    listKind: TeardownRecordList
    plural: teardownrecords
    singular: teardownrecord
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.object.kind
      name: Kind
      priority: 1
      type: string
    - jsonPath: .spec.object.namespace
      name: Namespace
      type: string
    - jsonPath: .spec.object.name
      name: Object
      type: string
    - jsonPath: .spec.action
      name: Action
      type: string
    - jsonPath: .spec.step
      name: Step
      type: string
    - jsonPath: .spec.summary
      name: Left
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
          TeardownRecord says that a teardown did not take its usual course: a person gave up on
          a step, decided who owns the things or approved a change, or they were spared or kept. It stays until a person deletes it.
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
            description: TeardownRecordSpec is what happened.
            properties:
              action:
                description: Action is empty in the records of version 0.1.0, which
                  are all of abandoned steps.
                type: string
              approved:
                description: Approved is what an approved change replaces, removes
                  or opens.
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
                type: array
              chain:
                type: string
              identifiers:
                additionalProperties:
                  type: string
                description: Identifiers are those that the chain had recorded on
                  the object.
                type: object
              left:
                description: Left is what the steps that were given up on would have
                  deleted.
                items:
                  description: LeftBehind is what one step did not delete.
                  properties:
                    blockers:
                      description: Blockers are what the step would have waited for.
                      items:
                        description: Ref names a Kubernetes object or a cloud resource.
                        properties:
                          apiVersion:
                            description: APIVersion is empty for a cloud resource.
                            type: string
                          cluster:
                            description: Cluster is set for an object that lives on
                              another API server.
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
                      type: array
                    notListed:
                      description: NotListed says why there may be more, or less,
                        than is listed.
                      type: string
                    omitted:
                      description: Omitted counts the entries that were cut from over-long
                        lists.
                      type: integer
                    resources:
                      items:
                        description: Ref names a Kubernetes object or a cloud resource.
                        properties:
                          apiVersion:
                            description: APIVersion is empty for a cloud resource.
                            type: string
                          cluster:
                            description: Cluster is set for an object that lives on
                              another API server.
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
                      type: array
                    step:
                      type: string
                  required:
                  - step
                  type: object
                type: array
              object:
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
              objectUID:
                description: |-
                  UID is a type that holds unique ID values, including UUIDs.  Because we
                  don't ONLY use UUIDs, this is an alias to string.  Being a type captures
                  intent and helps make sure that UIDs and names do not get conflated.
                type: string
              reason:
                type: string
              requestedAt:
                format: date-time
                type: string
              requester:
                description: Requester is who the request said it came from. The API
                  server's audit log is the proof.
                type: string
              step:
                description: Step is "*" for a forced deletion, which gives up on
                  every step, and for every action but Abandon and Keep.
                type: string
              summary:
                description: Summary counts what was left, and says so if not all
                  of it could be listed.
                type: string
            required:
            - chain
            - object
            - objectUID
            - reason
            - requestedAt
            - step
            - summary
            type: object
            x-kubernetes-validations:
            - message: a record cannot change
              rule: self == oldSelf
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources: {}
