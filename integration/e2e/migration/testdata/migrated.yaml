apiVersion: cluster.x-k8s.io/v1beta1
kind: MachinePool
metadata:
  name: plain
  namespace: $NAMESPACE
  labels:
    release.giantswarm.io/version: $RELEASE
    azure-operator.giantswarm.io/version: 5.21.0
    giantswarm.io/machine-pool: plain
  annotations:
    example.com/purpose: builds
  finalizers:
    - operatorkit.giantswarm.io/azure-operator-machine-pool-controller
    - machinepool.cluster.x-k8s.io
  ownerReferences:
    - {apiVersion: cluster.x-k8s.io/v1beta1, kind: Cluster, name: plain-cluster, uid: $CLUSTER, blockOwnerDeletion: true}
spec:
  clusterName: plain-cluster
  replicas: 3
  template:
    spec:
      clusterName: plain-cluster
      version: v1.22.6
      bootstrap:
        configRef: {apiVersion: core.giantswarm.io/v1alpha1, kind: Spark, name: plain}
      infrastructureRef: {apiVersion: infrastructure.cluster.x-k8s.io/v1beta1, kind: AzureMachinePool, name: plain-nodes, uid: $AZURE}
status:
  phase: Running
  replicas: 3
  conditions:
    - {type: Ready, status: "True", lastTransitionTime: "2022-03-01T08:00:00Z"}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
kind: AzureMachinePool
metadata:
  name: plain-nodes
  namespace: $NAMESPACE
  labels:
    release.giantswarm.io/version: $RELEASE
    azure-operator.giantswarm.io/version: 5.21.0
    giantswarm.io/machine-pool: plain
  finalizers:
    - operatorkit.giantswarm.io/azure-operator-azure-machine-pool-controller
  ownerReferences:
    - {apiVersion: cluster.x-k8s.io/v1beta1, kind: MachinePool, name: plain, uid: $MACHINE, controller: true, blockOwnerDeletion: true}
spec:
  location: westeurope
  identity: None
  providerID: azure:///scalesets/plain
  strategy: {type: RollingUpdate}
  template:
    vmSize: Standard_D4s_v3
    sshPublicKey: ""
    osDisk: {osType: Linux, managedDisk: {storageAccountType: Premium_LRS}}
status:
  ready: true
  replicas: 3
