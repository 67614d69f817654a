{{- if (.Values.dashboard).enabled }}
{{- $source := dict "type" "prometheus" "uid" "${datasource}" }}
{{- $panels := list }}
{{- range $i, $row := .Files.Get "dashboard-rows.yaml" | fromYamlArray }}
{{- $top := mul $i 9 }}
{{- $panels = append $panels (dict "id" (add1 (len $panels)) "type" "row" "title" $row.title "collapsed" false "gridPos" (dict "x" 0 "y" $top "w" 24 "h" 1)) }}
{{- range $j, $panel := $row.panels }}
{{- $targets := list }}
{{- range $k, $query := $panel.queries }}
{{- $targets = append $targets (dict "refId" (printf "%c" (add 65 $k)) "datasource" $source "expr" $query.expr "legendFormat" $query.legend) }}
{{- end }}
{{- $panels = append $panels (dict
  "id" (add1 (len $panels)) "type" "timeseries" "title" $panel.title "description" $panel.description "datasource" $source "targets" $targets
  "gridPos" (dict "x" (mul $j 8) "y" (add1 $top) "w" 8 "h" 8)
  "fieldConfig" (dict "defaults" (dict "unit" $panel.unit "min" 0) "overrides" list)) }}
{{- end }}
{{- end }}
{{- $variables := list
  (dict "name" "datasource" "label" "Data source" "type" "datasource" "query" "prometheus")
  (dict "name" "namespace" "label" "holdfast's namespace" "type" "query" "datasource" $source "query" "label_values(holdfast_chain_ready, namespace)"
    "refresh" 2 "includeAll" true "allValue" ".*" "current" (dict "text" "All" "value" "$__all")) }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ printf "%s-dashboard" (include "holdfast.name" .) | quote }}
  namespace: {{ .Values.dashboard.namespace | default .Release.Namespace | quote }}
  labels:
    {{- merge (include "holdfast.labels" . | fromYaml) (.Values.dashboard.labels | default (dict "grafana_dashboard" "1")) | toYaml | nindent 4 }}
  {{- with .Values.dashboard.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
data:
  holdfast.json: |
    {{- dict "uid" "holdfast" "title" "holdfast" "tags" (list "holdfast") "schemaVersion" 39 "graphTooltip" 1 "refresh" "1m"
      "time" (dict "from" "now-24h" "to" "now") "templating" (dict "list" $variables) "panels" $panels | toPrettyJson | nindent 4 }}
{{- end }}
