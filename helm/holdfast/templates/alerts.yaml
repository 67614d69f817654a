{{- if (.Values.alerts).enabled }}
{{- /* The labels that a ServiceMonitor gives, so that each release alerts for itself. */}}
{{- $ours := printf "namespace=%q,service=%q" .Release.Namespace (include "holdfast.name" .) }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "holdfast.metadata" . | nindent 2 }}
    {{- with .Values.alerts.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  groups:
    - name: holdfast
      rules:
        - alert: HoldfastDeletionHeld
          expr: max by (namespace, service, chain) (holdfast_oldest_deletion_age_seconds{ {{- $ours -}} }) > {{ mul .Values.alerts.deletionHeldMinutes 60 }}
          labels:
            severity: warning
          annotations:
            summary: 'Chain {{ "{{ $labels.chain }}" }} has held a deletion for over {{ .Values.alerts.deletionHeldMinutes }} minutes'
            description: Run `holdfast explain -A` to see what it waits for.
        - alert: HoldfastNeedsPerson
          expr: sum by (namespace, service, chain, step, code) (holdfast_held_objects{ {{- $ours -}} ,needs_person="true"}) > 0
          for: {{ .Values.alerts.needsPersonMinutes }}m
          labels:
            severity: warning
          annotations:
            summary: 'Chain {{ "{{ $labels.chain }}" }} is held with {{ "{{ $labels.code }}" }}, which waiting will not end'
            description: Run `holdfast explain -A` to see who must act.
        - alert: HoldfastChainNotReady
          expr: max by (namespace, service, chain) (holdfast_chain_ready{ {{- $ours -}} }) == 0
          for: 10m
          labels:
            severity: warning
          annotations:
            summary: 'Chain {{ "{{ $labels.chain }}" }} lacks a CRD or a permission'
            description: The pod's /readyz and its log name what is missing.
        {{- /* Every release reports the same orphans. Without the label service, Alertmanager sees one alert. */}}
        - alert: HoldfastOrphansRemain
          expr: max by (namespace, chain, cause) (holdfast_orphans{ {{- $ours -}} ,cause=~"Vanished|Abandoned"}) > 0
          for: 1h
          labels:
            severity: info
          annotations:
            summary: 'What chain {{ "{{ $labels.chain }}" }} built is left without an owner ({{ "{{ $labels.cause }}" }})'
            description: Run `holdfast orphans` to see what and where it is.
        {{- if include "holdfast.usesSecrets" . }}
        - alert: HoldfastObjectVanished
          expr: time() - max by (namespace, chain) (holdfast_newest_orphan_timestamp_seconds{ {{- $ours -}} ,cause="Vanished"}) < 3600
          labels:
            severity: warning
          annotations:
            summary: 'An object of chain {{ "{{ $labels.chain }}" }} has vanished without a teardown'
            description: What it built is still there. Run `holdfast orphans` to see what and where it is.
        {{- end }}
        {{- if or (has "tccp" .Values.chains) (has "bastion" .Values.chains) }}
        - alert: HoldfastScanFoundOrphans
          expr: max by (namespace, chain, attribution) (holdfast_scan_orphans{ {{- $ours -}} ,attribution!="Name"}) > 0
          labels:
            severity: info
          annotations:
            summary: 'The last scan found resources of chain {{ "{{ $labels.chain }}" }} that are ours and have no owner'
            description: Run `holdfast orphans` to see them, and what of them is billed.
        - alert: HoldfastScanFailed
          expr: sum by (namespace, service, chain) (increase(holdfast_scan_failures_total{ {{- $ours -}} }[1h])) > 0
          labels:
            severity: warning
          annotations:
            summary: 'A scan for orphans of chain {{ "{{ $labels.chain }}" }} has failed'
            description: Run `holdfast orphans`, or read the log, to see why.
        - alert: HoldfastScanIncomplete
          expr: max by (namespace, service, chain) (holdfast_scan_gaps{ {{- $ours -}} }) > 0
          labels:
            severity: info
          annotations:
            summary: 'The last scan for orphans of chain {{ "{{ $labels.chain }}" }} could not see everything'
            description: Run `holdfast orphans` to see what was not scanned.
        {{- end }}
        {{- if has "guard" .Values.chains }}
        - alert: HoldfastGuardRefused
          expr: sum by (namespace, service, guard) (increase(holdfast_guard_objections_total{ {{- $ours -}} ,result="refused"}[15m])) > 0
          labels:
            severity: info
          annotations:
            summary: 'Guard {{ "{{ $labels.guard }}" }} has refused a request'
            description: 'Run `kubectl describe deletionguard {{ "{{ $labels.guard }}" }}` to see who sent it.'
        - alert: HoldfastWebhookTamperedWith
          expr: sum by (namespace, service) (increase(holdfast_guard_webhook_repairs_total{ {{- $ours -}} }[1h])) > 0
          labels:
            severity: warning
          annotations:
            summary: Someone deleted or changed the webhook configuration of holdfast's guards
            description: It was put back, but the guards were out of force until then. The API server's audit log says who did it.
        {{- end }}
{{- end }}
