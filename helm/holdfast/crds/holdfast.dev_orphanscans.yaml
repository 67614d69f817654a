---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: orphanscans.holdfast.dev
spec:
  group: holdfast.dev
  names:
    categories:
    - holdfast
    kind: OrphanScan
    listKind: OrphanScanList
    plural: orphanscans
    singular: orphanscan
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.finishedAt
      name: Finished
      type: date
    - jsonPath: .status.summary
      name: Summary
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          OrphanScan is what one deployment last found in its clouds that no object looks after.
          It is beside that deployment's Lease, and has the Lease's name. A scan only reads.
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
            description: OrphanScanSpec asks for a scan.
            properties:
              request:
                description: Request is any text. Each new value asks for another
                  scan.
                maxLength: 63
                type: string
              secrets:
                description: |-
                  Secrets are further credentials, each as namespace/name, for where the objects' own have gone.
                  One that says who may use it has to allow the operator's namespace.
                items:
                  maxLength: 317
                  type: string
                maxItems: 100
                type: array
            type: object
          status:
            description: OrphanScanStatus is the last scan that finished.
            properties:
              clusters:
                items:
                  description: OrphanedCluster is what is left of one cluster, or
                    of one bastion.
                  properties:
                    account:
                      type: string
                    attribution:
                      description: Attribution is that of its surest thing, and Evidence
                        says in a sentence what that rests on.
                      enum:
                      - Record
                      - Installation
                      - Name
                      type: string
                    chain:
                      type: string
                    evidence:
                      type: string
                    identifiers:
                      additionalProperties:
                        type: string
                      description: Identifiers are those that the chain would have
                        on record for it. Its Inventory's identity derives from them.
                      type: object
                    inventory:
                      type: string
                    name:
                      type: string
                    object:
                      description: Object is the one that vanished, if a record or
                        an owner mark names it.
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
                    obstacles:
                      description: Obstacles are sentences on why none of it may be
                        deleted now, such as running instances.
                      items:
                        type: string
                      type: array
                    omitted:
                      description: Omitted counts the things that were cut from an
                        over-long list.
                      type: integer
                    region:
                      type: string
                    secret:
                      description: Secret gave access, as namespace/name.
                      type: string
                    things:
                      items:
                        description: OrphanedThing is one cloud resource. Its kind
                          and name are those that the chain's plan gives it.
                        properties:
                          apiVersion:
                            description: APIVersion is empty for a cloud resource.
                            type: string
                          attribution:
                            description: Attribution is how sure it is that a thing
                              is this installation's.
                            enum:
                            - Record
                            - Installation
                            - Name
                            type: string
                          cluster:
                            description: Cluster is set for an object that lives on
                              another API server.
                            type: string
                          createdAt:
                            format: date-time
                            type: string
                          detail:
                            description: Detail says why it blocks, or why it is kept.
                            type: string
                          firstSeen:
                            description: 'FirstSeen is the first of the Sightings:
                              the scans in a row that found it without an owner.'
                            format: date-time
                            type: string
                          kind:
                            type: string
                          name:
                            description: Name is the object's name or the cloud resource's
                              id.
                            type: string
                          namespace:
                            type: string
                          partOf:
                            description: PartOf is the id of the stack that deletes
                              it, if it is listed only for what it costs.
                            type: string
                          sightings:
                            type: integer
                          sizeGiB:
                            format: int64
                            type: integer
                          spared:
                            description: Spared says why it may not be deleted now.
                              Only a thing without it can be cleaned up.
                            type: string
                        required:
                        - attribution
                        - firstSeen
                        - kind
                        - name
                        - sightings
                        type: object
                      type: array
                  required:
                  - account
                  - attribution
                  - chain
                  - evidence
                  - name
                  - things
                  type: object
                type: array
              failed:
                description: Failed are the chains for which it could judge nothing,
                  or ran out of time. The Gaps say why.
                items:
                  type: string
                type: array
              finishedAt:
                format: date-time
                type: string
              gaps:
                description: Gaps are what it could not scan.
                items:
                  description: ScanGap is something that could not be scanned. An
                    empty field stands for all.
                  properties:
                    account:
                      type: string
                    chain:
                      type: string
                    kind:
                      type: string
                    message:
                      type: string
                    region:
                      type: string
                  required:
                  - message
                  type: object
                type: array
              live:
                description: Live counts the clusters that were found and that an
                  object, here or elsewhere, looks after.
                type: integer
              omitted:
                description: Omitted counts the clusters that were cut to keep this
                  object within the API server's limit.
                type: integer
              places:
                description: Places are where the scan looked.
                items:
                  description: ScanPlace is an AWS account with its regions, or an
                    Azure subscription.
                  properties:
                    account:
                      type: string
                    chain:
                      type: string
                    regions:
                      items:
                        type: string
                      type: array
                    secret:
                      description: Secret gave access, as namespace/name. It is empty
                        for the operator's own identity.
                      type: string
                  required:
                  - account
                  - chain
                  type: object
                type: array
              progress:
                description: Progress is set while a newer scan runs.
                type: string
              request:
                description: Request is the spec's, as it was when that scan began.
                type: string
              startedAt:
                format: date-time
                type: string
              succeededAt:
                description: SucceededAt is when the last scan finished that failed
                  for no chain.
                format: date-time
                type: string
              summary:
                type: string
              takenOver:
                description: TakenOver names up to 1,000 Inventories whose things
                  now have the owner mark of another management cluster.
                items:
                  type: string
                type: array
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
