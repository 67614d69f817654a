apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "holdfast.metadata" . | nindent 2 }}
  {{- with (.Values.serviceAccount).annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}

{{- $rules := include "holdfast.rules" . | fromYamlArray }}
{{- $namespaces := list }}
{{- if not .Values.clusterWideAccess }}
{{- $namespaces = include "holdfast.watchedNamespaces" . | fromJsonArray }}
{{- end }}
{{- $clusterScoped := include "holdfast.clusterScoped" . | fromYaml }}

{{- /* With watched namespaces, only what cannot be granted in them stays in the ClusterRole. */}}
{{- $everywhere := list }}
{{- $inEach := list }}
{{- range $rule := $rules }}
{{- $isWide := not $namespaces }}
{{- range $group := $rule.apiGroups }}
{{- range $rule.resources }}
{{- $isWide = or $isWide (has (splitList "/" . | first) (index $clusterScoped $group | default list)) }}
{{- end }}
{{- end }}
{{- if $isWide }}{{ $everywhere = append $everywhere $rule }}{{ else }}{{ $inEach = append $inEach $rule }}{{ end }}
{{- end }}

{{- if include "holdfast.tccp.pool" . }}
{{- $everywhere = concat $everywhere (include "holdfast.rules.tccp.pool" . | fromYamlArray) }}
{{- end }}

{{- $own := list (dict "apiGroups" (list "coordination.k8s.io") "resources" (list "leases") "verbs" (list "create" "update")) }}
{{- if has "guard" .Values.chains }}
{{- $own = append $own (dict "apiGroups" (list "") "resources" (list "secrets") "resourceNames" (list (printf "%s-webhook" (include "holdfast.name" .))) "verbs" (list "get" "create" "patch" "update")) }}
{{- end }}
{{- if or (has "tccp" .Values.chains) (has "bastion" .Values.chains) }}
{{- $own = concat $own (include "holdfast.rules.scan.own" . | fromYamlArray) }}
{{- $everywhere = concat $everywhere (include "holdfast.rules.scan.everywhere" . | fromYamlArray) }}
{{- end }}
{{- if $namespaces }}
{{- /* To tell a namespace that does not exist from one that lacks its Role, and to match a Secret's selector. */}}
{{- $everywhere = append $everywhere (dict "apiGroups" (list "") "resources" (list "namespaces") "resourceNames" $namespaces "verbs" (list "get")) }}
{{- /* Plans for cluster-scoped objects are made in the operator's namespace, and their events, as an Inventory's, go to default. */}}
{{- $own = concat $own (include "holdfast.rules.plans" . | fromYamlArray) (include "holdfast.rules.events" . | fromYamlArray) }}
{{- if and (not (has "default" $namespaces)) (or (has "cleanup" .Values.chains) (include "holdfast.usesSecrets" .)) }}
{{- include "holdfast.grant" (list . "Role" (include "holdfast.clusterName" .) "default" (include "holdfast.rules.events" . | fromYamlArray)) }}
{{- end }}
{{- else if include "holdfast.usesSecrets" . }}
{{- $everywhere = append $everywhere (dict "apiGroups" (list "") "resources" (list "namespaces") "verbs" (list "get")) }}
{{- end }}

{{- include "holdfast.grant" (list . "ClusterRole" (include "holdfast.clusterName" .) "" $everywhere) }}
{{- include "holdfast.grant" (list . "Role" (include "holdfast.name" .) .Release.Namespace $own) }}
{{- range $namespaces }}
{{- include "holdfast.grant" (list $ "Role" (include "holdfast.clusterName" $) . $inEach) }}
{{- end }}
