# All that the operator needs. The end-to-end test runs it with these permissions alone.
apiVersion: v1
kind: Namespace
metadata: {name: volumes}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: volumes, namespace: volumes}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: volumes}
rules:
  # The watched kind.
  - {apiGroups: [""], resources: [configmaps], verbs: [get, list, watch, patch]}
  # Its dependents.
  - {apiGroups: [""], resources: [pods], verbs: [list, watch]}
  # The runner. A claim may name a Lease in another namespace.
  - {apiGroups: [""], resources: [events], verbs: [create, patch]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get]}
  - {apiGroups: [holdfast.dev], resources: [teardownplans], verbs: [get, list, watch, patch, delete]}
  - {apiGroups: [holdfast.dev], resources: [teardownplans/status], verbs: [patch]}
  - {apiGroups: [holdfast.dev], resources: [teardownrecords], verbs: [get, list, watch, create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: volumes}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: volumes}
subjects:
  - {kind: ServiceAccount, name: volumes, namespace: volumes}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: volumes, namespace: volumes}
rules:
  # Its own Lease.
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create, update]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: volumes, namespace: volumes}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: volumes}
subjects:
  - {kind: ServiceAccount, name: volumes, namespace: volumes}
