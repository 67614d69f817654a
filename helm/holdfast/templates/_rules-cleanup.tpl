{{- define "holdfast.rules.cleanup" }}
- apiGroups: [management.cattle.io]
  resources: [clusters]
  verbs: [get, list, watch, patch]
{{- if not (has (index (.Values.settings | default dict) "cleanup-unconditional" | toString | lower) (list "true" "t" "1")) }}
- apiGroups: [cluster.x-k8s.io]
  resources: [clusters]
  verbs: [list, watch]
- apiGroups: [""]
  resources: [namespaces]
  verbs: [list, watch]
{{- end }}
{{- end }}
