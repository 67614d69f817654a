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
  verbs: [get, list, watch{{ if include "holdfast.tccp.whole" . }}, patch{{ end }}]
{{- if include "holdfast.tccp.pool" . }}
- apiGroups: [infrastructure.giantswarm.io]
  resources: [networkpools]
  verbs: [get]
{{- end }}
{{- if include "holdfast.tccp.whole" . }}
{{- /* RBAC cannot limit a create by name. */}}
- apiGroups: [""]
  resources: [services, endpoints]
  verbs: [create]
- apiGroups: [""]
  resources: [services, endpoints]
  resourceNames: [master]
  verbs: [get, update, delete]
{{- end }}
{{- end }}

{{/* Not empty if the settings name a management role. */}}
{{- define "holdfast.tccp.whole" }}
{{- if has "tccp" .Values.chains }}{{ get (.Values.settings | default dict) "tccp-management-role" | default "" }}{{ end }}
{{- end }}

{{/* Not empty if ranges are drawn from a pool. */}}
{{- define "holdfast.tccp.pool" }}
{{- include "holdfast.tccp.whole" . }}
{{- if has "tccp" .Values.chains }}{{ get (.Values.settings | default dict) "tccp-network-pool" | default "" }}{{ end }}
{{- end }}

{{/* The pool is shared by all namespaces, whichever are watched. */}}
{{- define "holdfast.rules.tccp.pool" }}
- apiGroups: [infrastructure.giantswarm.io]
  resources: [awsclusters, awsmachinedeployments]
  verbs: [list]
- apiGroups: [""]
  resources: [namespaces]
  resourceNames: [{{ get .Values.settings "tccp-lock-namespace" | default "giantswarm" | quote }}]
  verbs: [get, patch]
{{- end }}
