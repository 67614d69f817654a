# A stand-in with the fields that holdfast and its tests use.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: awsclusters.infrastructure.giantswarm.io
spec:
  group: infrastructure.giantswarm.io
  scope: Namespaced
  names: {kind: AWSCluster, plural: awsclusters}
  versions:
    - name: v1alpha3
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema:
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              required: [cluster, provider]
              properties:
                cluster:
                  type: object
                  required: [description, dns]
                  properties:
                    description: {type: string}
                    dns:
                      type: object
                      required: [domain]
                      properties:
                        domain: {type: string}
                provider:
                  type: object
                  required: [region]
                  properties:
                    region: {type: string}
                    pods: {type: object, properties: {cidrBlock: {type: string}}}
                    nodes: {type: object, properties: {networkPool: {type: string}}}
                    credentialSecret:
                      type: object
                      required: [name, namespace]
                      properties:
                        name: {type: string}
                        namespace: {type: string}
            status:
              type: object
              properties:
                provider:
                  type: object
                  properties:
                    network:
                      type: object
                      properties:
                        cidr: {type: string}
                        vpcID: {type: string}
