{{/* The runner's part. The rest has a ClusterRole of its own, in guard.yaml. */}}
{{- define "holdfast.rules.guard" }}
- apiGroups: [holdfast.dev]
  resources: [deletionguards]
  verbs: [get, list, watch, patch]
- apiGroups: [holdfast.dev]
  resources: [deletionguards/status]
  verbs: [patch]
{{- end }}

{{/* The name of the webhook configuration, and of the ClusterRole that owns it. */}}
{{- define "holdfast.webhookName" -}}
{{ include "holdfast.name" . }}.{{ .Release.Namespace }}.guard.holdfast.dev
{{- end -}}

{{- define "holdfast.rules.guard.webhook" }}
- apiGroups: [admissionregistration.k8s.io]
  resources: [validatingwebhookconfigurations]
  resourceNames: [{{ include "holdfast.webhookName" . | quote }}]
  verbs: [get, list, watch, create, patch, update, delete] # an owner reference can take the right to delete
- apiGroups: [rbac.authorization.k8s.io]
  resources: [clusterroles]
  resourceNames: [{{ include "holdfast.webhookName" . | quote }}]
  verbs: [get]
- apiGroups: [""]
  resources: [namespaces]
  verbs: [get, list, watch]
{{- /* To find the owner of a guarded kind's CRD. */}}
- apiGroups: [apiextensions.k8s.io]
  resources: [customresourcedefinitions]
  verbs: [list, watch]
{{- /* To check the rights of whoever writes a guard. */}}
- apiGroups: [authorization.k8s.io]
  resources: [subjectaccessreviews]
  verbs: [create]
{{- /* To tell a kind of an aggregated API server, which need not call webhooks. */}}
- apiGroups: [apiregistration.k8s.io]
  resources: [apiservices]
  verbs: [get]
{{- range (.Values.guard).kinds }}
- apiGroups: [{{ .apiGroup | default "" | quote }}]
  resources: {{ toJson .resources }}
  verbs: [get, list, watch{{ if not .readOnly }}, patch, delete{{ end }}]
{{- end }}
{{- end }}

{{- define "holdfast.rules.guard.uninstall" }}
{{- include "holdfast.rules.guard" . }}
- apiGroups: [admissionregistration.k8s.io]
  resources: [validatingwebhookconfigurations]
  resourceNames: [{{ include "holdfast.webhookName" . | quote }}]
  verbs: [delete]
{{- range (.Values.guard).kinds }}
- apiGroups: [{{ .apiGroup | default "" | quote }}]
  resources: {{ toJson .resources }}
  verbs: [list{{ if not .readOnly }}, patch{{ end }}]
{{- end }}
{{- end }}
