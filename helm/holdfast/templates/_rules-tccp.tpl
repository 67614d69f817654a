{{- define "holdfast.rules.tccp" }}
- apiGroups: [infrastructure.giantswarm.io]
  resources: [awsclusters]
  verbs: [get, list, watch, patch]
- apiGroups: [infrastructure.giantswarm.io]
  resources: [awsclusters/status]
  verbs: [patch]
- apiGroups: [infrastructure.giantswarm.io]
  resources: [awscontrolplanes, awsmachinedeployments]
  verbs: [list, watch{{ if has (get (.Values.settings | default dict) "tccp-cascade" | toString | lower) (list "true" "t" "1") }}, delete{{ end }}]
- apiGroups: [cluster.x-k8s.io]
  resources: [clusters]
  verbs: [get, list, watch]
{{- end }}
