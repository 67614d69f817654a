---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: deletionguards.holdfast.dev
spec:
  group: holdfast.dev
  names:
    categories:
    - holdfast
    kind: DeletionGuard
    listKind: DeletionGuardList
    plural: deletionguards
    shortNames:
    - guard
    - guards
    singular: deletionguard
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.targets.kind
      name: Kind
      type: string
    - jsonPath: .status.targets
      name: Targets
      type: integer
    - jsonPath: .status.waitingCount
      name: Waiting
      type: integer
    - jsonPath: .spec.enforcement
      name: Enforcement
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .status.conditions[?(@.type=="Degraded")].status
      name: Degraded
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: DeletionGuard refuses a mistaken delete of the objects that it
          selects, by whichever path the delete comes.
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
            description: DeletionGuardSpec is what a guard protects, and by which
              rules.
            properties:
              approval:
                description: Approval refuses a delete until holdfast approve has
                  been run for that object.
                properties:
                  delay:
                    description: Delay is how long after it is given an approval begins
                      to count.
                    type: string
                    x-kubernetes-validations:
                    - message: write a duration in h, m or s, such as 30m or 48h
                      rule: self.matches('^([0-9]{1,5}[hms]){1,3}$')
                  secondPerson:
                    description: SecondPerson requires that the delete comes from
                      another user than the approval.
                    type: boolean
                  validFor:
                    description: ValidFor is how long it counts after the delay. The
                      default is 24h.
                    type: string
                    x-kubernetes-validations:
                    - message: write a duration above zero in h, m or s, such as 30m
                        or 48h
                      rule: self.matches('^([0-9]{1,5}[hms]){1,3}$') && self.matches('[1-9]')
                type: object
              enforcement:
                default: Enforce
                description: Enforcement is Warn to let every request through, with
                  a warning, an event and a metric.
                enum:
                - Enforce
                - Warn
                type: string
              lockedFinalizers:
                description: LockedFinalizers may be removed only by the listed users,
                  or with holdfast abandon.
                items:
                  description: LockedFinalizer is a finalizer that not everyone may
                    remove.
                  properties:
                    allow:
                      description: Allow are the user names that may remove it, such
                        as its controller's system:serviceaccount:NAMESPACE:NAME.
                      items:
                        maxLength: 512
                        type: string
                      maxItems: 32
                      type: array
                      x-kubernetes-list-type: atomic
                    name:
                      maxLength: 317
                      pattern: ^([a-z0-9.-]+/)?[A-Za-z0-9_.-]+$
                      type: string
                      x-kubernetes-validations:
                      - message: the garbage collector's finalizers cannot be locked
                        rule: '!(self in [''orphan'', ''foregroundDeletion''])'
                  required:
                  - name
                  type: object
                maxItems: 16
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              targets:
                description: GuardTargets selects the objects that a guard protects.
                properties:
                  apiGroup:
                    default: ""
                    description: APIGroup is empty for the core group.
                    maxLength: 253
                    type: string
                    x-kubernetes-validations:
                    - message: write the group without a version, such as apps; leave
                        it out for the core group
                      rule: self.matches('^[a-z0-9.-]*$') && !(self in ['v1', 'core'])
                  condition:
                    description: Condition is a CEL expression on "object". An object
                      is a target unless it gives false.
                    maxLength: 4096
                    type: string
                  kind:
                    description: Kind is spelled as in a manifest, such as Secret.
                    maxLength: 63
                    type: string
                    x-kubernetes-validations:
                    - message: write the kind as in a manifest, such as Secret
                      rule: self.matches('^[A-Z][A-Za-z0-9]*$')
                  namespaceSelector:
                    description: NamespaceSelector matches the labels of the objects'
                      namespaces, or a Namespace's own. Other cluster-scoped kinds
                      ignore it.
                    properties:
                      matchExpressions:
                        description: matchExpressions is a list of label selector
                          requirements. The requirements are ANDed.
                        items:
                          description: |-
                            A label selector requirement is a selector that contains values, a key, and an operator that
                            relates the key and values.
                          properties:
                            key:
                              description: key is the label key that the selector
                                applies to.
                              type: string
                            operator:
                              description: |-
                                operator represents a key's relationship to a set of values.
                                Valid operators are In, NotIn, Exists and DoesNotExist.
                              type: string
                            values:
                              description: |-
                                values is an array of string values. If the operator is In or NotIn,
                                the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                the values array must be empty. This array is replaced during a strategic
                                merge patch.
                              items:
                                type: string
                              type: array
                              x-kubernetes-list-type: atomic
                          required:
                          - key
                          - operator
                          type: object
                        type: array
                        x-kubernetes-list-type: atomic
                      matchLabels:
                        additionalProperties:
                          type: string
                        description: |-
                          matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                          map is equivalent to an element of matchExpressions, whose key field is "key", the
                          operator is "In", and the values array contains only "value". The requirements are ANDed.
                        type: object
                    type: object
                    x-kubernetes-map-type: atomic
                  selector:
                    description: Selector matches the objects' labels.
                    properties:
                      matchExpressions:
                        description: matchExpressions is a list of label selector
                          requirements. The requirements are ANDed.
                        items:
                          description: |-
                            A label selector requirement is a selector that contains values, a key, and an operator that
                            relates the key and values.
                          properties:
                            key:
                              description: key is the label key that the selector
                                applies to.
                              type: string
                            operator:
                              description: |-
                                operator represents a key's relationship to a set of values.
                                Valid operators are In, NotIn, Exists and DoesNotExist.
                              type: string
                            values:
                              description: |-
                                values is an array of string values. If the operator is In or NotIn,
                                the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                the values array must be empty. This array is replaced during a strategic
                                merge patch.
                              items:
                                type: string
                              type: array
                              x-kubernetes-list-type: atomic
                          required:
                          - key
                          - operator
                          type: object
                        type: array
                        x-kubernetes-list-type: atomic
                      matchLabels:
                        additionalProperties:
                          type: string
                        description: |-
                          matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                          map is equivalent to an element of matchExpressions, whose key field is "key", the
                          operator is "In", and the values array contains only "value". The requirements are ANDed.
                        type: object
                    type: object
                    x-kubernetes-map-type: atomic
                  version:
                    description: Version is the one that expressions see. By default
                      it is the API server's preferred version.
                    maxLength: 63
                    pattern: ^[a-z0-9]*$
                    type: string
                required:
                - kind
                type: object
                x-kubernetes-validations:
                - message: the targets' kind cannot change; create another guard
                  rule: self.kind == oldSelf.kind && self.apiGroup == oldSelf.apiGroup
              usedBy:
                description: UsedBy are the kinds whose objects need a target, and
                  so have to go first.
                items:
                  description: GuardUser is a kind whose objects use targets.
                  properties:
                    apiGroup:
                      default: ""
                      description: APIGroup is empty for the core group.
                      maxLength: 253
                      type: string
                      x-kubernetes-validations:
                      - message: write the group without a version, such as apps;
                          leave it out for the core group
                        rule: self.matches('^[a-z0-9.-]*$') && !(self in ['v1', 'core'])
                    kind:
                      description: Kind is spelled as in a manifest, such as Secret.
                      maxLength: 63
                      type: string
                      x-kubernetes-validations:
                      - message: write the kind as in a manifest, such as Secret
                        rule: self.matches('^[A-Z][A-Za-z0-9]*$')
                    names:
                      description: Names is a CEL expression on "object" that lists
                        the targets which it uses, each as name or namespace/name.
                      maxLength: 4096
                      minLength: 1
                      type: string
                    version:
                      description: Version is the one that expressions see. By default
                        it is the API server's preferred version.
                      maxLength: 63
                      pattern: ^[a-z0-9]*$
                      type: string
                  required:
                  - kind
                  - names
                  type: object
                maxItems: 16
                type: array
                x-kubernetes-list-type: atomic
              whileUsed:
                default: Refuse
                description: |-
                  WhileUsed is Refuse to refuse the delete of a target that is in use. Hold accepts it, and keeps
                  the target with a finalizer, which suits only objects that no controller tears down.
                enum:
                - Refuse
                - Hold
                type: string
            required:
            - targets
            type: object
            x-kubernetes-validations:
            - message: 'a guard needs a rule: approval, usedBy or lockedFinalizers;
                for a plain approval, write approval: {}'
              rule: has(self.approval) || has(self.usedBy) && size(self.usedBy) >
                0 || has(self.lockedFinalizers) && size(self.lockedFinalizers) > 0
          status:
            description: DeletionGuardStatus says whether a guard is in force, and
              what it is holding up.
            properties:
              conditions:
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              enforcedBy:
                description: |-
                  EnforcedBy is the webhook configuration that last had the guard in force. Its deployment
                  goes on enforcing the guard until another has taken it over.
                type: string
              observedGeneration:
                format: int64
                type: integer
              targets:
                default: 0
                description: Targets counts the objects that the guard protects.
                type: integer
              waiting:
                description: Waiting are the first 50 of WaitingCount targets whose
                  deletion is under way and held up, or that are in a cycle.
                items:
                  description: GuardWait is one target that cannot go.
                  properties:
                    reason:
                      description: GuardWaitReason is why a target cannot go.
                      type: string
                    target:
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
                    uid:
                      description: |-
                        UID is a type that holds unique ID values, including UUIDs.  Because we
                        don't ONLY use UUIDs, this is an alias to string.  Being a type captures
                        intent and helps make sure that UIDs and names do not get conflated.
                      type: string
                    userCount:
                      type: integer
                    users:
                      description: Users are the first of UserCount.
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
                      x-kubernetes-list-type: atomic
                  required:
                  - reason
                  - target
                  - uid
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              waitingCount:
                default: 0
                type: integer
            type: object
        required:
        - spec
        type: object
        x-kubernetes-validations:
        - message: a guard's name is part of a finalizer, so it may have at most 63
            characters
          rule: size(self.metadata.name) <= 63
    served: true
    storage: true
    subresources:
      status: {}
