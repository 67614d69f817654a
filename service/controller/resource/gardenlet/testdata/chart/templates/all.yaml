{{- with .Values.fail }}{{ fail . }}{{ end }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Values.deployment }}
  annotations: {seed: {{ .Values.config.seedConfig.metadata.name }}}
{{- range .Values.objects }}
---
{{ toYaml . }}
{{- end }}
