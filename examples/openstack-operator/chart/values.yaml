image: openstack-operator:latest

# With neither a list nor a selector, the operator watches every namespace.
scope:
  # Watched besides the release's own, and bound by this chart.
  namespaces: []
  # Also watches the namespaces with these labels, once `onboard` has bound them.
  selector: ""
  # Patterns with `*` that bound what the selector may find.
  allow: []
  deny: []

# One Deployment each. `default` handles the objects without the annotation occ.dev/operator-id.
shards: [default]
# Of each shard. One leads, and the others stand by.
replicas: 1

# Runs each service's database migration as a Job, before its Deployments change.
migrate: false

# Refuses other writers of `NAME-config` under Enforce. It is cluster-wide, so enable it in one release only.
writerLock: false

# Goes back to the last healthy files if pods crash on new ones, or do not get ready.
rollBack: true

# Refuses invalid specs at `kubectl apply`, and answers each update with its effect.
webhook:
  enabled: false
  # A TLS Secret for the names RELEASE-SHARD.NAMESPACE.svc, such as cert-manager keeps. Without one, the operator
  # makes and renews its own certificates.
  tlsSecret: ""

resources:
  requests: {cpu: 50m, memory: 64Mi}
  limits: {memory: 256Mi}
