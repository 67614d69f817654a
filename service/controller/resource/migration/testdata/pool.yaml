# An old pool with one dependent for each of its objects.
- apiVersion: exp.cluster.x-k8s.io/v1alpha3
  kind: MachinePool
  metadata:
    namespace: org
    name: workers
    uid: machine
    labels: {release: new, team: shop}
    finalizers: [machinepool.exp.cluster.x-k8s.io]
  spec:
    clusterName: prod
    replicas: 3
    template:
      spec:
        infrastructureRef: {apiVersion: exp.infrastructure.cluster.x-k8s.io/v1alpha3, kind: AzureMachinePool, name: nodes, uid: azure}
  status: {phase: Running, replicas: 3}
- apiVersion: exp.infrastructure.cluster.x-k8s.io/v1alpha3
  kind: AzureMachinePool
  metadata:
    namespace: org
    name: nodes
    uid: azure
    labels: {release: old, team: shop}
    finalizers: [azuremachinepool.infrastructure.cluster.x-k8s.io]
    ownerReferences:
      - {apiVersion: exp.cluster.x-k8s.io/v1alpha3, kind: MachinePool, name: workers, uid: machine}
  spec:
    location: westeurope
    providerID: azure:///scalesets/workers
  status: {ready: true}
- apiVersion: v1
  kind: ConfigMap
  metadata:
    namespace: org
    name: bootstrap
    ownerReferences:
      - {apiVersion: exp.cluster.x-k8s.io/v1alpha3, kind: MachinePool, name: workers, uid: machine}
- apiVersion: v1
  kind: Secret
  metadata:
    namespace: org
    name: cloud-config
    ownerReferences:
      - {apiVersion: exp.infrastructure.cluster.x-k8s.io/v1alpha3, kind: AzureMachinePool, name: nodes, uid: azure}
# Another pool, already migrated. It also gives the new kinds their status subresource.
- {apiVersion: cluster.x-k8s.io/v1beta1, kind: MachinePool, metadata: {namespace: other, name: workers}}
- {apiVersion: infrastructure.cluster.x-k8s.io/v1beta1, kind: AzureMachinePool, metadata: {namespace: other, name: nodes}}
