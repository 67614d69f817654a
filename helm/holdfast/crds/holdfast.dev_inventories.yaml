---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: inventories.holdfast.dev
spec:
  group: holdfast.dev
  names:
    categories:
    - holdfast
    kind: Inventory
    listKind: InventoryList
    plural: inventories
    singular: inventory
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.chain
      name: Chain
      type: string
    - jsonPath: .spec.object.namespace
      name: Namespace
      type: string
    - jsonPath: .spec.object.name
      name: Object
      type: string
    - jsonPath: .spec.state
      name: State
      type: string
    - jsonPath: .spec.since
      name: Since
      type: date
    - jsonPath: .spec.identity
      name: Identity
      type: string
    - jsonPath: .spec.note
      name: Note
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          Inventory says what one object has built. Its name derives from the identity
          of what was built, so the API server refuses a second owner. Only the operator
          writes it, and ignores one that somebody else has edited. It holds no secret.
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
            description: Spec also holds the state, because backup tools drop a status.
            properties:
              abandonedSteps:
                description: AbandonedSteps are those that the teardown gave up on.
                  A receipt that has any is never pruned.
                items:
                  type: string
                type: array
              chain:
                type: string
              identifiers:
                additionalProperties:
                  type: string
                description: Identifiers are what a teardown needs to find the things.
                type: object
              identity:
                description: Identity names what was built, such as a stack with its
                  account and region.
                type: string
              left:
                description: Left is what a forced deletion left, if there was no
                  TeardownRecord CRD to say so.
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
              managementCluster:
                description: ManagementCluster is the UID of the kube-system namespace
                  where the object lives.
                type: string
              note:
                description: Note says how the state came about.
                type: string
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
              receipt:
                description: Receipt is what the teardown has done, from when it begins.
                properties:
                  current:
                    description: Current is the step that has had the time since CurrentSince.
                      It is empty once the teardown has finished.
                    type: string
                  currentSince:
                    format: date-time
                    type: string
                  decisions:
                    description: Decisions are who asked, approved and gave up, as
                      far as the object said so.
                    items:
                      description: Decision is a person's part in a teardown.
                      properties:
                        action:
                          description: Action is Delete, Approve or Abandon.
                          type: string
                        reason:
                          type: string
                        requester:
                          description: Requester is who the request said it came from.
                            The API server's audit log is the proof.
                          type: string
                        step:
                          description: |-
                            Step is the one that was abandoned, or "*" in a forced deletion. In an approval it is
                            "guard" if that was for a DeletionGuard, and "*" if it was for the removal of a CRD.
                          type: string
                        time:
                          description: Time is missing where the request did not say.
                          format: date-time
                          type: string
                      required:
                      - action
                      type: object
                    type: array
                  edited:
                    description: Edited is set once the operator has found that somebody
                      else changed the receipt.
                    type: boolean
                  openedLate:
                    description: OpenedLate is set if things may have been deleted
                      before there was a receipt to list them.
                    type: boolean
                  requestedAt:
                    description: RequestedAt is when the deletion was asked for.
                    format: date-time
                    type: string
                  steps:
                    description: Steps are in the order of the teardown. The first,
                      "runner", stands for the time in which no step could run.
                    items:
                      description: ReceiptStep is one step's part of a Receipt.
                      properties:
                        deleted:
                          description: Deleted are the things that the step set out
                            to delete, and then no longer found.
                          items:
                            description: Ref names a Kubernetes object or a cloud
                              resource.
                            properties:
                              apiVersion:
                                description: APIVersion is empty for a cloud resource.
                                type: string
                              cluster:
                                description: Cluster is set for an object that lives
                                  on another API server.
                                type: string
                              detail:
                                description: Detail says why it blocks, or why it
                                  is kept.
                                type: string
                              kind:
                                type: string
                              name:
                                description: Name is the object's name or the cloud
                                  resource's id.
                                type: string
                              namespace:
                                type: string
                            required:
                            - kind
                            - name
                            type: object
                          type: array
                        kept:
                          description: Kept are those that it left on purpose, each
                            with the why in its Detail.
                          items:
                            description: Ref names a Kubernetes object or a cloud
                              resource.
                            properties:
                              apiVersion:
                                description: APIVersion is empty for a cloud resource.
                                type: string
                              cluster:
                                description: Cluster is set for an object that lives
                                  on another API server.
                                type: string
                              detail:
                                description: Detail says why it blocks, or why it
                                  is kept.
                                type: string
                              kind:
                                type: string
                              name:
                                description: Name is the object's name or the cloud
                                  resource's id.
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
                          description: Omitted is at least how many more it set out
                            to delete, for which the receipt had no room.
                          type: integer
                        omittedKept:
                          description: OmittedKept is at least how many more it kept.
                          type: integer
                        took:
                          description: Took is the wall time that the teardown spent
                            at this step, waits and restarts included.
                          type: string
                        unconfirmed:
                          description: Unconfirmed are those that it set out to delete,
                            and has not seen gone.
                          items:
                            description: Ref names a Kubernetes object or a cloud
                              resource.
                            properties:
                              apiVersion:
                                description: APIVersion is empty for a cloud resource.
                                type: string
                              cluster:
                                description: Cluster is set for an object that lives
                                  on another API server.
                                type: string
                              detail:
                                description: Detail says why it blocks, or why it
                                  is kept.
                                type: string
                              kind:
                                type: string
                              name:
                                description: Name is the object's name or the cloud
                                  resource's id.
                                type: string
                              namespace:
                                type: string
                            required:
                            - kind
                            - name
                            type: object
                          type: array
                      required:
                      - name
                      - took
                      type: object
                    type: array
                  unfinished:
                    description: Unfinished is set if the object went before its last
                      step had finished.
                    type: boolean
                required:
                - currentSince
                - requestedAt
                type: object
              since:
                description: Since is when the state began.
                format: date-time
                type: string
              state:
                description: InventoryState is what has become of the things in an
                  Inventory.
                enum:
                - Active
                - Deleting
                - Deleted
                - Detached
                - Orphaned
                type: string
              successor:
                description: Successor is who has adopted the things from this object.
                properties:
                  managementCluster:
                    description: ManagementCluster is the UID of the owner's kube-system
                      namespace. It is empty in a mark that does not say.
                    type: string
                  object:
                    description: Object is the owner's "namespace/name", or its name
                      if it has no namespace.
                    type: string
                type: object
            required:
            - chain
            - identity
            - managementCluster
            - object
            - objectUID
            - since
            - state
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources: {}
