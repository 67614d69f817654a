---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: gardenletinstallations.holdfast.dev
spec:
  group: holdfast.dev
  names:
    categories:
    - holdfast
    kind: GardenletInstallation
    listKind: GardenletInstallationList
    plural: gardenletinstallations
    singular: gardenletinstallation
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.seedName
      name: Seed
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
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
        description: |-
          GardenletInstallation runs a gardenlet in a seed cluster. Deleting it removes
          the Seed and then the gardenlet, once nothing uses the Seed.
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
            description: GardenletInstallationSpec says where the gardenlet runs,
              and how.
            properties:
              backupCredentials:
                description: |-
                  BackupCredentials names a Secret whose data is copied to the garden, to
                  the Secret that the backup section of the seedConfig refers to.
                properties:
                  name:
                    maxLength: 253
                    pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                    type: string
                  namespace:
                    maxLength: 63
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                    type: string
                required:
                - name
                - namespace
                type: object
              chart:
                description: ChartSource says where the chart comes from.
                properties:
                  oci:
                    description: OCI is a reference with a tag or a digest, such as
                      oci://registry.example/charts/gardenlet:v1.120.0.
                    maxLength: 512
                    type: string
                    x-kubernetes-validations:
                    - message: oci must be oci://HOST/REPOSITORY with a tag or a digest
                      rule: self.matches('^oci://[^/@ ]+/[a-z0-9._/-]+(:[A-Za-z0-9._+-]+|(:[A-Za-z0-9._+-]+)?@sha256:[a-f0-9]{64})$')
                  path:
                    description: Path is a chart folder or archive below the operator's
                      chart folder.
                    maxLength: 255
                    minLength: 1
                    type: string
                    x-kubernetes-validations:
                    - message: path must be relative and stay below the chart folder
                      rule: '!self.startsWith(''/'') && !self.matches(''(^|/)[.][.](/|$)'')'
                type: object
                x-kubernetes-validations:
                - message: set exactly one of path and oci
                  rule: has(self.path) != has(self.oci)
              config:
                description: Config is the GardenletConfiguration. It needs a seedConfig.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              gardenKubeconfig:
                description: GardenKubeconfig names a Secret whose key "kubeconfig"
                  reaches the garden.
                properties:
                  name:
                    maxLength: 253
                    pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                    type: string
                  namespace:
                    maxLength: 63
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                    type: string
                required:
                - name
                - namespace
                type: object
              seedKubeconfig:
                description: SeedKubeconfig names a Secret whose key "kubeconfig"
                  reaches the seed cluster.
                properties:
                  name:
                    maxLength: 253
                    pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                    type: string
                  namespace:
                    maxLength: 63
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                    type: string
                required:
                - name
                - namespace
                type: object
              seedName:
                description: SeedName is the name under which the gardenlet registers
                  its Seed.
                maxLength: 63
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                type: string
                x-kubernetes-validations:
                - message: seedName cannot change; create another installation
                  rule: self == oldSelf
              values:
                description: Values are the chart's values, without the gardenlet's
                  configuration.
                type: object
                x-kubernetes-preserve-unknown-fields: true
            required:
            - chart
            - config
            - gardenKubeconfig
            - seedKubeconfig
            - seedName
            type: object
          status:
            description: GardenletInstallationStatus is how the last pass ended.
            properties:
              conditions:
                description: Conditions are Ready and Stalled.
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
              observedGeneration:
                format: int64
                type: integer
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
