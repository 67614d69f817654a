{{/* The garden and the seed cluster are reached with each installation's own kubeconfigs. */}}
{{- define "holdfast.rules.gardenlet" }}
- apiGroups: [holdfast.dev]
  resources: [gardenletinstallations]
  verbs: [get, list, watch, patch]
- apiGroups: [holdfast.dev]
  resources: [gardenletinstallations/status]
  verbs: [patch]
{{- end }}
