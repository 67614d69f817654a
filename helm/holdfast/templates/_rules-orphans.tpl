{{/* To serve OrphanCleanups, and to note on a record that nothing of it is left. */}}
{{- define "holdfast.rules.orphans" }}
- apiGroups: [holdfast.dev]
  resources: [orphancleanups]
  verbs: [get, list, watch, patch]
- apiGroups: [holdfast.dev]
  resources: [teardownrecords]
  verbs: [list, update]
{{- end }}
