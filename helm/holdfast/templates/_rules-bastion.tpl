{{- define "holdfast.rules.bastion" }}
- apiGroups: [extensions.gardener.cloud]
  resources: [bastions]
  verbs: [get, list, watch, patch]
- apiGroups: [extensions.gardener.cloud]
  resources: [bastions/status]
  verbs: [patch]
- apiGroups: [extensions.gardener.cloud]
  resources: [clusters]
  verbs: [get]
- apiGroups: [extensions.gardener.cloud]
  resources: [infrastructures]
  verbs: [list]
{{- end }}
