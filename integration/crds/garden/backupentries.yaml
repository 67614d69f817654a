# A stand-in: Gardener serves this kind from its own API server.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: backupentries.core.gardener.cloud
spec:
  group: core.gardener.cloud
  scope: Namespaced
  names: {kind: BackupEntry, plural: backupentries}
  versions:
    - name: v1beta1
      served: true
      storage: true
      subresources: {status: {}}
      selectableFields:
        - jsonPath: .spec.seedName
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              properties:
                seedName: {type: string}
                bucketName: {type: string}
            status:
              type: object
              properties:
                seedName: {type: string}
