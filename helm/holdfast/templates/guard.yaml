{{- if has "guard" .Values.chains }}
{{- $name := include "holdfast.name" . }}
{{- if include "holdfast.watchedNamespaces" . | fromJsonArray }}
{{- fail "watch-namespaces cannot be used with the guard chain, since a guard covers the whole cluster; install that chain as a Helm release of its own" }}
{{- end }}
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}-webhook
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "holdfast.labels" . | nindent 4 }}
spec:
  selector:
    {{- include "holdfast.selectorLabels" . | nindent 4 }}
  ports:
    - name: webhook
      port: 443
      targetPort: webhook
---
# The replicas fill it with the webhook's certificates.
apiVersion: v1
kind: Secret
metadata:
  name: {{ $name }}-webhook
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "holdfast.labels" . | nindent 4 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "holdfast.metadata" . | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "holdfast.selectorLabels" . | nindent 6 }}
{{- include "holdfast.grant" (list . "ClusterRole" (include "holdfast.webhookName" .) "" (include "holdfast.rules.guard.webhook" . | fromYamlArray)) }}
{{- end }}
