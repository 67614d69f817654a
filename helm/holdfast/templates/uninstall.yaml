{{- if has "guard" .Values.chains }}
{{- /* It runs after the rest has gone, so the operator has lost the right to put anything back. */}}
{{- $name := printf "%s-uninstall" (include "holdfast.name" .) }}
{{- $role := printf "%s:uninstall" (include "holdfast.clusterName" .) }}
{{- $hook := dict "helm.sh/hook" "post-delete" "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded" }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  annotations: {{ toJson $hook }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $role | quote }}
  annotations: {{ toJson $hook }}
rules:
  {{- include "holdfast.rules.guard.uninstall" . | fromYamlArray | toYaml | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $role | quote }}
  annotations: {{ toJson $hook }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: {{ $role | quote }}
subjects:
  - kind: ServiceAccount
    name: {{ $name }}
    namespace: {{ .Release.Namespace | quote }}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  annotations: {{ merge (dict "helm.sh/hook-weight" "1") $hook | toJson }}
spec:
  backoffLimit: 3
  template:
    metadata:
      labels: {{ .Values.podLabels | default dict | toJson }}
    spec:
      serviceAccountName: {{ $name }}
      restartPolicy: Never
      {{- include "holdfast.pod" (list . "uninstall") | nindent 6 }}
{{- end }}
