apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "holdfast.metadata" . | nindent 2 }}
spec:
  {{- /* A webhook with one replica would refuse requests whenever that restarts. */}}
  replicas: {{ and (has "guard" .Values.chains) (eq (int .Values.replicas) 1) | ternary 2 .Values.replicas }}
  selector:
    matchLabels:
      {{- include "holdfast.selectorLabels" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (include "holdfast.labels" . | fromYaml) (.Values.podLabels | default dict) | toYaml | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "holdfast.name" . | quote }}
      {{- include "holdfast.pod" (list . "daemon") | nindent 6 }}
      {{- if has "guard" .Values.chains }}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "holdfast.selectorLabels" . | nindent 14 }}
      terminationGracePeriodSeconds: 35
      {{- end }}
