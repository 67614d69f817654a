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
