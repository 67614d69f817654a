{{/*
What explain, plan, orphans and history read, by API group. RBAC cannot grant metadata alone, so
this leaves out Secrets. It also has no wildcard, which would match pods/exec.
*/}}
{{- define "holdfast.roles.readable" }}
"": [configmaps, endpoints, events, limitranges, namespaces, nodes, persistentvolumeclaims, persistentvolumes, pods, podtemplates, replicationcontrollers, resourcequotas, serviceaccounts, services]
admissionregistration.k8s.io: [mutatingadmissionpolicies, mutatingadmissionpolicybindings, mutatingwebhookconfigurations, validatingadmissionpolicies, validatingadmissionpolicybindings, validatingwebhookconfigurations]
apiextensions.k8s.io: [customresourcedefinitions]
apiregistration.k8s.io: [apiservices]
apps: [controllerrevisions, daemonsets, deployments, replicasets, statefulsets]
autoscaling: [horizontalpodautoscalers]
batch: [cronjobs, jobs]
certificates.k8s.io: [certificatesigningrequests, clustertrustbundles, podcertificaterequests]
coordination.k8s.io: [leases]
discovery.k8s.io: [endpointslices]
events.k8s.io: [events]
flowcontrol.apiserver.k8s.io: [flowschemas, prioritylevelconfigurations]
groupsnapshot.storage.k8s.io: [volumegroupsnapshotclasses, volumegroupsnapshotcontents, volumegroupsnapshots]
networking.k8s.io: [ingressclasses, ingresses, ipaddresses, networkpolicies, servicecidrs]
node.k8s.io: [runtimeclasses]
policy: [poddisruptionbudgets]
rbac.authorization.k8s.io: [clusterrolebindings, clusterroles, rolebindings, roles]
resource.k8s.io: [deviceclasses, devicetaintrules, resourceclaims, resourceclaimtemplates, resourceslices]
scheduling.k8s.io: [priorityclasses]
snapshot.storage.k8s.io: [volumesnapshotclasses, volumesnapshotcontents, volumesnapshots]
storage.k8s.io: [csidrivers, csinodes, csistoragecapacities, storageclasses, volumeattachments, volumeattributesclasses]
storagemigration.k8s.io: [storageversionmigrations]
# The chains' kinds, and what those wait for.
cluster.x-k8s.io: [clusters, machinepools]
core.giantswarm.io: [sparks]
exp.cluster.x-k8s.io: [machinepools]
exp.infrastructure.cluster.x-k8s.io: [azuremachinepools]
extensions.gardener.cloud: [bastions, clusters, infrastructures]
holdfast.dev: [deletionguards, gardenletinstallations, inventories, orphancleanups, orphanscans, teardownplans, teardownrecords]
infrastructure.cluster.x-k8s.io: [azuremachinepools]
infrastructure.giantswarm.io: [awsclusters, awscontrolplanes, awsmachinedeployments, networkpools]
management.cattle.io: [clusters]
{{- end }}

{{/* The kinds on which a person decides, by chain. */}}
{{- define "holdfast.roles.decidable" }}
bastion: [{apiGroup: extensions.gardener.cloud, resources: [bastions]}, {apiGroup: holdfast.dev, resources: [orphancleanups]}]
cleanup: [{apiGroup: management.cattle.io, resources: [clusters]}]
gardenlet: [{apiGroup: holdfast.dev, resources: [gardenletinstallations]}]
guard: [{apiGroup: holdfast.dev, resources: [deletionguards]}, {resources: [namespaces]}]
migration: [{apiGroup: exp.cluster.x-k8s.io, resources: [machinepools]}]
tccp: [{apiGroup: infrastructure.giantswarm.io, resources: [awsclusters]}, {apiGroup: holdfast.dev, resources: [orphancleanups]}]
{{- end }}

{{/*
The kinds that one role gets beside the readable ones, as JSON, from: the root context and the role.
Of guard.kinds, it takes neither wildcards nor Secrets, nor the kinds that no admission policy can cover.
*/}}
{{- define "holdfast.roles.kinds" }}
{{- $root := index . 0 }}
{{- $kinds := list }}
{{- range $root.Values.chains }}
{{- $kinds = concat $kinds (get (include "holdfast.roles.decidable" . | fromYaml) .) }}
{{- end }}
{{- if has "guard" $root.Values.chains }}
{{- range ($root.Values.guard).kinds }}
{{- $resources := without .resources "*" (ternary "" "secrets" (not (empty .apiGroup))) }}
{{- if and $resources (not (has .apiGroup (list "*" "admissionregistration.k8s.io"))) }}
{{- $kinds = append $kinds (dict "apiGroup" .apiGroup "resources" $resources) }}
{{- end }}
{{- end }}
{{- end }}
{{- $role := index . 1 }}
{{- range get (($root.Values.roles).kinds | default dict) $role | default list }}
{{- if and (has "*" .resources) (or (ne $role "look") (not .apiGroup)) }}
{{- fail (printf "roles.kinds.%s: name the resources; \"*\" would also grant subresources such as pods/exec, and is only for look, with an apiGroup" $role) }}
{{- end }}
{{- $kinds = append $kinds . }}
{{- end }}
{{- toJson $kinds }}
{{- end }}
