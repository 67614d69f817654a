{{/* What the daemon's pod and the uninstall Job's share, from: the root context and the command. */}}
{{- define "holdfast.pod" -}}
{{- $command := index . 1 }}
{{- with $root := index . 0 }}
{{- $guards := has "guard" .Values.chains -}}
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  seccompProfile:
    type: RuntimeDefault
containers:
  - name: holdfast
    image: {{ printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
    imagePullPolicy: {{ .Values.image.pullPolicy }}
    args:
      - {{ $command }}
      - {{ include "holdfast.arg" (list "chains" .Values.chains) }}
      - {{ include "holdfast.arg" (list "release" .Values.release) }}
      - {{ include "holdfast.arg" (list "namespace" .Release.Namespace) }}
      - --listen-address=:8080
      {{- if $guards }}
      - --webhook-address=:9443
      - {{ include "holdfast.arg" (list "webhook-name" (include "holdfast.name" .)) }}
      {{- end }}
      {{- range $name, $value := .Values.settings }}
      - {{ include "holdfast.arg" (list $name $value) }}
      {{- end }}
    {{- if eq $command "daemon" }}
    ports:
      - name: http
        containerPort: 8080
      {{- if $guards }}
      - name: webhook
        containerPort: 9443
      {{- end }}
    livenessProbe:
      httpGet: {path: /healthz, port: http}
      timeoutSeconds: 5
    readinessProbe:
      httpGet: {path: {{ $guards | ternary "/readyz/webhook" "/readyz" }}, port: http}
      timeoutSeconds: 5
    {{- if $guards }}
    {{- /* The API server sends requests here until it has seen the endpoint go. */}}
    lifecycle:
      preStop:
        sleep: {seconds: 5}
    {{- end }}
    {{- end }}
    securityContext:
      allowPrivilegeEscalation: false
      readOnlyRootFilesystem: true
      capabilities:
        drop: [ALL]
    {{- range $field := list "resources" "env" "envFrom" "volumeMounts" }}
    {{- with index $root.Values $field }}
    {{ $field }}:
      {{- toYaml . | nindent 6 }}
    {{- end }}
    {{- end }}
{{- range $field := list "volumes" "imagePullSecrets" "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
{{- with index $root.Values $field }}
{{ $field }}:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}
{{- end }}
{{- end -}}
