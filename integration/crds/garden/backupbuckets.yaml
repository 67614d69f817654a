# A stand-in: Gardener serves this kind from its own API server.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: backupbuckets.core.gardener.cloud
spec:
  group: core.gardener.cloud
  scope: Cluster
  names: {kind: BackupBucket, plural: backupbuckets}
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
                secretRef: {type: object, required: [name, namespace], properties: {name: {type: string}, namespace: {type: string}}}
                credentialsRef:
                  type: object
                  required: [apiVersion, kind, name, namespace]
                  properties: {apiVersion: {type: string}, kind: {type: string}, name: {type: string}, namespace: {type: string}}
