{{/* All that the enabled chains need. rbac.yaml shares it out between the ClusterRole and the Roles. */}}
{{- define "holdfast.rules" }}
{{- include "holdfast.rules.runner" . }}
{{- range .Values.chains }}
{{- include (printf "holdfast.rules.%s" .) $ }}
{{- end }}
{{- if or (has "tccp" .Values.chains) (has "bastion" .Values.chains) }}
{{- include "holdfast.rules.orphans" . }}
{{- end }}
{{- if include "holdfast.usesSecrets" . }}
{{- include "holdfast.rules.credential" . }}
{{- end }}
{{- include "holdfast.rules.inventory" . }}
{{- end }}

{{/* The resources, by group, that a Role cannot grant. A rule must not mix them with others. */}}
{{- define "holdfast.clusterScoped" }}
"": [namespaces]
apiextensions.k8s.io: [customresourcedefinitions]
coordination.k8s.io: [leases] # namespaced, but a claim may name any namespace
extensions.gardener.cloud: [clusters]
holdfast.dev: [gardenletinstallations, inventories, teardownrecords]
management.cattle.io: [clusters]
{{- end }}

{{- define "holdfast.rules.events" }}
- apiGroups: [""]
  resources: [events]
  verbs: [create, patch]
{{- end }}

{{- define "holdfast.rules.plans" }}
- apiGroups: [holdfast.dev]
  resources: [teardownplans]
  verbs: [get, list, watch, patch, delete]
- apiGroups: [holdfast.dev]
  resources: [teardownplans/status]
  verbs: [patch]
{{- end }}

{{/* What the runner needs, whichever chains it runs. */}}
{{- define "holdfast.rules.runner" }}
{{- include "holdfast.rules.events" . }}
{{- include "holdfast.rules.plans" . }}
{{- /* A claim may name the Lease of a release in another namespace. */}}
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [get]
- apiGroups: [holdfast.dev]
  resources: [teardownrecords]
  verbs: [get, list, watch, create]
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
