{{- /*
Where the OwnerReferencesPermissionEnforcement admission plugin is on, changing
an owner reference takes "delete" on the object, and a blocking one takes
"update" on the owner's finalizers. The daemon deletes no dependent, so it gets
that verb only with ownerReferencesEnforced.
*/}}
{{- define "holdfast.rules.migration" }}
- apiGroups: [exp.cluster.x-k8s.io]
  resources: [machinepools]
  verbs: [get, list, watch, patch, delete]
- apiGroups: [exp.infrastructure.cluster.x-k8s.io]
  resources: [azuremachinepools]
  verbs: [get, list, watch, patch, delete]
- apiGroups: [cluster.x-k8s.io]
  resources: [machinepools]
  verbs: [get, list, watch, create, update, patch, delete]
- apiGroups: [infrastructure.cluster.x-k8s.io]
  resources: [azuremachinepools]
  verbs: [get, list, watch, create, update, patch, delete]
- apiGroups: [cluster.x-k8s.io]
  resources: [clusters]
  verbs: [get]
- apiGroups: [cluster.x-k8s.io]
  resources: [machinepools/status, machinepools/finalizers, clusters/finalizers]
  verbs: [update]
- apiGroups: [infrastructure.cluster.x-k8s.io]
  resources: [azuremachinepools/status, azuremachinepools/finalizers]
  verbs: [update]
- apiGroups: [exp.cluster.x-k8s.io]
  resources: [machinepools/finalizers]
  verbs: [update]
- apiGroups: [exp.infrastructure.cluster.x-k8s.io]
  resources: [azuremachinepools/finalizers]
  verbs: [update]
{{- $further := index (.Values.settings | default dict) "migration-dependent-kinds" | default "" }}
{{- if kindIs "slice" $further }}{{ $further = join "," $further }}{{ end }}
{{- range printf "secrets,configmaps,sparks.core.giantswarm.io,%s" $further | lower | nospace | splitList "," | compact | uniq }}
{{- if not (regexMatch "^[a-z0-9][a-z0-9.-]*$" .) }}{{ fail (printf "migration-dependent-kinds: %q is not PLURAL.GROUP" .) }}{{ end }}
- apiGroups: [{{ splitList "." . | rest | join "." | quote }}]
  resources: [{{ splitList "." . | first | quote }}]
  verbs: [list, patch{{ if $.Values.ownerReferencesEnforced }}, delete{{ end }}]
{{- end }}
{{- end }}
