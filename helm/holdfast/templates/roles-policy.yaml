{{- /* RBAC's patch allows any edit. This policy narrows it to what approve and abandon write. */}}
{{- if and (ne (toString (.Values.roles).enabled) "false") (semverCompare ">=1.30.0-0" .Capabilities.KubeVersion.Version) }}
{{- $name := printf "%s.%s.roles.holdfast.dev" (include "holdfast.name" .) .Release.Namespace }}
{{- $kinds := concat (include "holdfast.roles.kinds" (list . "approve") | fromJsonArray) (include "holdfast.roles.kinds" (list . "abandon") | fromJsonArray) | uniq }}
{{- $holder := "authorizer.group('roles.holdfast.dev').resource('decisions').namespace(request.?namespace.orValue(''))" }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}
  labels:
    {{- include "holdfast.labels" . | nindent 4 }}
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: [holdfast.dev], apiVersions: ["*"], resources: [teardownrecords], operations: [CREATE]}
      {{- range $kinds }}
      - {apiGroups: [{{ .apiGroup | default "" | quote }}], apiVersions: ["*"], resources: {{ toJson .resources }}, operations: [UPDATE]}
      {{- if and (not .apiGroup) (has "namespaces" .resources) }}
      - {apiGroups: [""], apiVersions: ["*"], resources: [namespaces/finalize], operations: [UPDATE]}
      {{- end }}
      {{- end }}
  matchConditions:
    # explain asks by a dry run what refuses a controller, and this policy never does.
    - name: is-real
      expression: "!request.?dryRun.orValue(false)"
    # The roles grant no "update", so whoever has that may edit the object anyway.
    # CEL's cost limit allows an expression no third check.
    - name: has-only-a-role
      expression: >-
        {{ $holder }}.check('decide').allowed() &&
        !authorizer.group(request.resource.group).resource(request.resource.resource)
        .namespace(request.?namespace.orValue('')).name(request.?name.orValue('')).check('update').allowed()
  variables:
    - name: approves
      expression: "{{ $holder }}.check('approve').allowed()"
    - name: abandons
      expression: "{{ $holder }}.check('abandon').allowed()"
    - name: creates
      expression: request.operation == 'CREATE'
    - name: finalizes
      expression: request.?subResource.orValue('') == 'finalize'
    # Each of these is the old and then the new. As dyn, they can be compared field by field.
    - name: objects
      expression: "[dyn(oldObject), dyn(object)]"
    - name: annotations
      expression: variables.objects.map(o, o.metadata.?annotations.orValue({}))
    - name: finalizers
      expression: >-
        variables.objects.map(o, o.metadata.?finalizers.orValue([]) + (variables.finalizes ? o.?spec.?finalizers.orValue([]) : []))
  validations:
    - expression: >-
        !variables.creates || variables.abandons && dyn(object).metadata.name.startsWith('finalizer-') && dyn(object).spec.chain == 'finalizer' &&
        dyn(object).spec.action == 'Abandon' && dyn(object).spec.?requester.orValue('') == request.userInfo.username
      message: your holdfast role only lets you record that you yourself abandon a finalizer
      reason: Forbidden
    - expression: >-
        variables.creates || variables.objects.all(o,
        o.all(field, field == 'metadata' || field == 'spec' && variables.finalizes ||
        variables.objects[0][?field] == variables.objects[1][?field]) &&
        o.metadata.all(field, field in ['annotations', 'finalizers', 'generation', 'managedFields', 'resourceVersion'] ||
        variables.objects[0].metadata[?field] == variables.objects[1].metadata[?field]))
      message: your holdfast role does not let you edit the object
      reason: Forbidden
    - expression: >-
        variables.creates || variables.annotations.all(some, some.all(key,
        variables.annotations[0][?key] == variables.annotations[1][?key] || key.startsWith('holdfast.dev/') &&
        (key.endsWith('.approve') && variables.approves || key.endsWith('.abandon') && variables.abandons)))
      message: your holdfast role only lets you write the annotation of its own command, approve or abandon
      reason: Forbidden
    - expression: >-
        variables.creates || variables.finalizers[1].all(name, name in variables.finalizers[0]) &&
        variables.finalizers[0].all(name, name in variables.finalizers[1] ||
        variables.abandons && !name.startsWith('operatorkit.giantswarm.io/holdfast-'))
      message: your holdfast role does not let you add a finalizer; only the abandon role may remove one, and not a chain's
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $name }}
  labels:
    {{- include "holdfast.labels" . | nindent 4 }}
spec:
  policyName: {{ $name }}
  validationActions: [Deny]
{{- end }}
