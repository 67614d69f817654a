apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "holdfast.metadata" . | nindent 2 }}
  {{- with (.Values.serviceAccount).annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "holdfast.clusterName" . | quote }}
  labels:
    {{- include "holdfast.labels" . | nindent 4 }}
rules:
{{- include "holdfast.rules.runner" . }}
{{- range .Values.chains }}
{{- include (printf "holdfast.rules.%s" .) $ }}
{{- end }}
{{- if or (has "tccp" .Values.chains) (has "bastion" .Values.chains) (has "gardenlet" .Values.chains) }}
{{- include "holdfast.rules.credential" . }}
{{- include "holdfast.rules.inventory" . }}
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ include "holdfast.clusterName" . | quote }}
  labels:
    {{- include "holdfast.labels" . | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: {{ include "holdfast.clusterName" . | quote }}
subjects:
  - kind: ServiceAccount
    name: {{ include "holdfast.name" . | quote }}
    namespace: {{ .Release.Namespace | quote }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "holdfast.metadata" . | nindent 2 }}
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "holdfast.metadata" . | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: {{ include "holdfast.name" . | quote }}
subjects:
  - kind: ServiceAccount
    name: {{ include "holdfast.name" . | quote }}
    namespace: {{ .Release.Namespace | quote }}
