{{- /* Roles for people. They are bound to nobody. See docs/roles.md. */}}
{{- if ne (toString (.Values.roles).enabled) "false" }}
{{- range $role := list "look" "approve" "abandon" }}
{{- $own := include "holdfast.roles.kinds" (list $ $role) | fromJsonArray }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ printf "%s:%s" (include "holdfast.clusterName" $) $role | quote }}
  labels:
    {{- include "holdfast.labels" $ | nindent 4 }}
    holdfast.dev/role: {{ $role }}
rules:
  {{- range $group, $resources := include "holdfast.roles.readable" $ | fromYaml }}
  - apiGroups: [{{ $group | quote }}]
    resources: {{ toJson $resources }}
    verbs: [get, list]
  {{- end }}
  {{- range concat (include "holdfast.roles.kinds" (list $ "look") | fromJsonArray) $own | uniq }}
  - apiGroups: [{{ .apiGroup | default "" | quote }}]
    resources: {{ toJson .resources }}
    verbs: [get, list{{ if and (ne $role "look") (has . $own) }}, patch{{ end }}]
  {{- if and (eq $role "abandon") (has . $own) (not .apiGroup) (has "namespaces" .resources) }}
  - apiGroups: [""]
    resources: [namespaces/finalize]
    verbs: [update]
  {{- end }}
  {{- end }}
  - apiGroups: [holdfast.dev]
    resources: [teardownplans]
    verbs: [create, delete]
  {{- if eq $role "abandon" }}
  - apiGroups: [holdfast.dev]
    resources: [teardownrecords]
    verbs: [create]
  {{- end }}
  {{- if ne $role "look" }}
  # No such API exists. By this rule, the admission policy knows who has the role.
  - apiGroups: [roles.holdfast.dev]
    resources: [decisions]
    verbs: [decide, {{ $role }}]
  {{- end }}
{{- end }}
{{- end }}
