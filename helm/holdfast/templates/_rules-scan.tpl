{{/* A deployment's OrphanScan is beside its Lease. */}}
{{- define "holdfast.rules.scan.own" }}
- apiGroups: [holdfast.dev]
  resources: [orphanscans]
  verbs: [get, list, watch, create]
- apiGroups: [holdfast.dev]
  resources: [orphanscans/status]
  verbs: [patch]
{{- end }}

{{- define "holdfast.rules.scan.everywhere" }}
- apiGroups: [holdfast.dev]
  resources: [teardownrecords]
  verbs: [list]
{{- end }}
