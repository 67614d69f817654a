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
        {{- if has "guard" .Values.chains }}
        - alert: HoldfastWebhookTamperedWith
          expr: sum by (namespace, service) (increase(holdfast_guard_webhook_repairs_total{ {{- $ours -}} }[1h])) > 0
          labels:
            severity: warning
          annotations:
            summary: Someone deleted or changed the webhook configuration of holdfast's guards
            description: It was put back, but the guards were out of force until then. The API server's audit log says who did it.
        {{- end }}
{{- end }}
