{{/* What the runner needs, whichever chains it runs. */}}
{{- define "holdfast.rules.runner" }}
- apiGroups: [""]
  resources: [events]
  verbs: [create, patch]
{{- /* A claim may name the Lease of a release in another namespace. */}}
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [get]
- apiGroups: [holdfast.dev]
  resources: [teardownplans]
  verbs: [get, list, watch, patch, delete]
- apiGroups: [holdfast.dev]
  resources: [teardownplans/status]
  verbs: [patch]
- apiGroups: [holdfast.dev]
  resources: [teardownrecords]
  verbs: [get, create]
{{- /* To tell a deletion that was meant from the removal of a CRD. */}}
- apiGroups: [apiextensions.k8s.io]
  resources: [customresourcedefinitions]
  verbs: [get]
{{- end }}

{{/* The UID of kube-system is the management cluster's id. */}}
{{- define "holdfast.rules.inventory" }}
- apiGroups: [holdfast.dev]
  resources: [inventories]
  verbs: [get, list, watch, create, update, delete]
- apiGroups: [""]
  resources: [namespaces]
  resourceNames: [kube-system]
  verbs: [get]
{{- end }}

{{/* RBAC cannot limit a watch by label. The daemon lists only the metadata of the Secrets that it protects. */}}
{{- define "holdfast.rules.credential" }}
- apiGroups: [""]
  resources: [secrets]
  verbs: [get, list, watch, patch]
{{- end }}
