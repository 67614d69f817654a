---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: teardownplans.holdfast.dev
spec:
  group: holdfast.dev
  names:
    categories:
    - holdfast
    kind: TeardownPlan
    listKind: TeardownPlanList
    plural: teardownplans
    singular: teardownplan
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.target.kind
      name: Kind
      type: string
    - jsonPath: .spec.target.name
      name: Target
      type: string
    - jsonPath: .status.chain
      name: Chain
      type: string
    - jsonPath: .status.answeredAt
      name: Answered
      type: date
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          TeardownPlan asks what deleting an object would do. The release that serves
          the object answers once, in the status. Plans are removed after ten minutes.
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
            description: TeardownPlanSpec is the question.
            properties:
              assume:
                description: Assume asks for the plan as it would be after requests
                  that have not been made yet.
                properties:
                  abandoned:
                    description: Abandoned are steps to give up on, besides those
                      that already are.
                    items:
                      maxLength: 253
                      type: string
                    maxItems: 64
                    type: array
                  adopted:
                    description: Adopted plans as if the object had adopted what its
                      spec or its identifiers name.
                    type: boolean
                type: object
              target:
                description: |-
                  PlanTarget names an object in the plan's own namespace. A plan for any
                  other object must be in the namespace of the operator's Lease.
                properties:
                  group:
                    description: Group is empty for the core API group.
                    type: string
                  kind:
                    minLength: 1
                    type: string
                  name:
                    maxLength: 253
                    minLength: 1
                    pattern: ^[^/%]+$
                    type: string
                  namespace:
                    description: Namespace is for an object in a terminating namespace,
                      which accepts no plan.
                    maxLength: 63
                    pattern: ^[a-z0-9-]*$
                    type: string
                  uid:
                    description: UID, if set, must be the object's.
                    type: string
                required:
                - kind
                - name
                type: object
            required:
            - target
            type: object
            x-kubernetes-validations:
            - message: a plan's target cannot change; create another plan
              rule: self == oldSelf
          status:
            description: TeardownPlanStatus is the answer.
            properties:
              answeredAt:
                format: date-time
                type: string
              assumed:
                description: Assumed confirms that spec.assume was heeded. An older
                  operator or CRD leaves it out.
                type: boolean
              chain:
                type: string
              error:
                description: Error says why there is no plan.
                type: string
              note:
                description: Note says why a deletion would touch nothing, if it would
                  not.
                type: string
              steps:
                description: Steps are in the order in which a deletion takes them.
                items:
                  description: StepPlan is what one step of a teardown would do.
                  properties:
                    abandoned:
                      description: Abandoned marks a step that a person has given
                        up on.
                      type: boolean
                    blockers:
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
                    deletes:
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
                    keeps:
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
                    name:
                      type: string
                    omitted:
                      description: Omitted counts the entries that were cut from over-long
                        lists.
                      type: integer
                    setup:
                      description: Setup marks a step that only prepares clients for
                        the others.
                      type: boolean
                    unknown:
                      description: Unknown says why the lists below may be incomplete.
                      type: string
                  required:
                  - name
                  type: object
                type: array
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
