# Chains to run (required): guard, tccp, bastion, migration, cleanup, gardenlet.
# The service account gets the permissions of these and no others.
chains: []

# Serve the objects whose release label has this value; if empty, those without
# the label. Quote it: YAML reads 20.10 as the number 20.1, which is refused.
release: ""

# Any other daemon flag, by its name. See docs/settings.md.
#   installation: harbor
#   tccp-cascade: true
#   watch-namespaces: [team-a, giantswarm]
settings: {}

# With the setting watch-namespaces, the service account gets a Role in each of
# them, so they must exist. Set this to grant the ClusterRole all the same: if a
# namespace comes later, or may be deleted while it still has clusters.
clusterWideAccess: false

# Set this for the migration chain if the API server has the admission plugin
# OwnerReferencesPermissionEnforcement. It grants "delete" on all Secrets and
# ConfigMaps, which that plugin demands of whoever changes their owners.
ownerReferencesEnforced: false

guard:
  # The kinds that guards may concern: their targets, the users of those, and
  # their owners. Namespaces can always be read. See docs/guards.md.
  #   - resources: [secrets]
  #   - apiGroup: apps
  #     resources: [deployments]
  #     readOnly: true    # enough, except for the targets of a guard with usedBy
  kinds: []

# ClusterRoles for people: one to look, one to approve and one to abandon. They
# are bound to nobody. docs/roles.md says what each really allows.
roles:
  enabled: true
  # Kinds beyond those of the chains and of guard.kinds. Looking at a kind shows
  # all that is in it, so no role covers Secrets unless you list them here.
  #   look:
  #     - {apiGroup: db.example.com, resources: ["*"]}
  #   abandon:
  #     - resources: [namespaces, persistentvolumeclaims]
  kinds:
    look: []
    approve: []
    abandon: []

# Standby replicas take over when the leader's Lease expires. With the guard
# chain, every replica serves the webhook, and 1 means 2.
replicas: 1

image:
  # Build it with `make image`, and push it where your cluster can pull it.
  repository: holdfast
  # If empty, the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

serviceAccount:
  # Cloud identity goes here, for example eks.amazonaws.com/role-arn.
  annotations: {}

podAnnotations: {}
podLabels: {}
env: []
envFrom: []
volumes: []
volumeMounts: []

resources:
  requests:
    cpu: 100m
    memory: 128Mi
  limits:
    memory: 512Mi

nodeSelector: {}
tolerations: []
affinity: {}
priorityClassName: ""

# Both need the Prometheus Operator's CRDs.
serviceMonitor:
  enabled: false
  labels: {}
  interval: 30s
alerts:
  enabled: false
  labels: {}
  deletionHeldMinutes: 60
  needsPersonMinutes: 10

# A ConfigMap for Grafana's sidecar. One is enough for all releases.
dashboard:
  enabled: false
  # Where the sidecar looks; if empty, the release's namespace.
  namespace: ""
  labels:
    grafana_dashboard: "1"
  annotations: {}

networkPolicy:
  enabled: false
  # Who may reach the metrics port; if empty, any pod in the cluster.
  metricsFrom: []
  # DNS, and TCP to these ports: the API servers and the clouds.
  egressPorts: [443, 6443]
