{{/* A Service's name allows less than a Helm release's. Where one must be bent into the other, a hash keeps two releases apart. */}}
{{- define "holdfast.name" -}}
{{- if regexMatch "^[a-z][a-z0-9-]*$" .Release.Name -}}
{{ .Release.Name }}
{{- else -}}
holdfast-{{ .Release.Name | trimPrefix "holdfast-" | replace "." "-" | trunc 40 | trimSuffix "-" }}-{{ .Release.Name | sha256sum | trunc 6 }}
{{- end -}}
{{- end -}}

{{- define "holdfast.clusterName" -}}
holdfast:{{ .Release.Namespace }}:{{ .Release.Name }}
{{- end -}}

{{- define "holdfast.selectorLabels" -}}
app.kubernetes.io/name: holdfast
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "holdfast.labels" -}}
{{ include "holdfast.selectorLabels" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end -}}

{{- define "holdfast.metadata" -}}
name: {{ include "holdfast.name" . | quote }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "holdfast.labels" . | nindent 2 }}
{{- end -}}

{{/* One argument from a name and a value. The kubelet would expand $(NAME), so dollars are doubled. */}}
{{- define "holdfast.arg" -}}
{{- $value := index . 1 -}}
{{- if kindIs "slice" $value }}{{ $value = join "," $value }}{{ end -}}
{{- printf "--%s=%v" (index . 0) $value | replace "$" "$$" | toJson -}}
{{- end -}}

{{/* The setting as a JSON list, read as the daemon reads it. */}}
{{- define "holdfast.watchedNamespaces" -}}
{{- $names := list -}}
{{- range index (.Values.settings | default dict) "watch-namespaces" | default list | join "," | splitList "," -}}
{{- $name := trim . -}}
{{- if not (regexMatch "^([a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?)?$" $name) }}{{ fail (printf "watch-namespaces: %q is not the name of a namespace" $name) }}{{ end -}}
{{- $names = append $names $name -}}
{{- end -}}
{{- $names | compact | uniq | toJson -}}
{{- end -}}

{{- define "holdfast.usesSecrets" -}}
{{- if or (has "tccp" .Values.chains) (has "bastion" .Values.chains) (has "gardenlet" .Values.chains) }}true{{ end -}}
{{- end -}}

{{/* A role and its binding to the service account, from: the root context, the role's kind, name and namespace, and its rules. */}}
{{- define "holdfast.grant" -}}
{{- $root := index . 0 }}
{{- $kind := index . 1 }}
{{- $metadata := dict "name" (index . 2) "labels" (include "holdfast.labels" $root | fromYaml) }}
{{- with index . 3 }}{{ $_ := set $metadata "namespace" . }}{{ end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  {{- toYaml $metadata | nindent 2 }}
rules:
  {{- index . 4 | toYaml | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  {{- toYaml $metadata | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ $metadata.name | quote }}
subjects:
  - kind: ServiceAccount
    name: {{ include "holdfast.name" $root | quote }}
    namespace: {{ $root.Release.Namespace | quote }}
{{- end -}}
