image:
  # No image is published: build the Dockerfile and push it to your registry.
  repository: ""
  # The chart's appVersion by default.
  tag: ""
  pullSecrets: []

# single: one pod, with SQLite on a volume.
# fleet: web, workers and beat, on a PostgreSQL and a Redis that you provide.
mode: single

# A Secret whose keys become environment variables. A fleet needs WHYSCALE_SECRET_KEY, WHYSCALE_DATABASE_URL and
# WHYSCALE_BROKER_URL in it. Webhook URLs, the OIDC client secret and the heartbeat URL belong here too.
existingSecret: ""

# Other settings, such as {WHYSCALE_RETENTION_DAYS: 14}.
env: {}

# The address at which people open the dashboard.
baseUrl: http://localhost:8000

# The name under which this cluster is watched. Empty to watch only those in `config`.
clusterName: local

# The configuration file. It is stored in a ConfigMap, so keep secrets out of it.
config: {}

# A Secret whose key `kubeconfig` holds the contexts of the clusters in `config`. Only collectors get it.
kubeconfigSecret: ""

autoscaler:
  namespace: kube-system
  statusConfigMap: cluster-autoscaler-status
  lease: cluster-autoscaler
  # Grants pods/proxy, which opens every port of every pod in that namespace, and in Karpenter's, to GET requests.
  readMetrics: false

karpenter:
  # Where its controller runs. Empty for autoscaler.namespace.
  namespace: ""
  lease: karpenter-leader-election

serviceAccount:
  # For AWS: {eks.amazonaws.com/role-arn: ARN}, of a role with deploy/aws-policy.json.
  annotations: {}

# Whyscale is needed when the cluster is full. Name a class above your workloads'.
priorityClassName: ""

# For the single pod. Without it, history and accounts go with the pod.
persistence:
  enabled: true
  size: 5Gi
  storageClass: ""
  # The group that may write to the volume. It is left out on OpenShift, and when it is null.
  fsGroup: 10001

# For a fleet.
replicas:
  web: 2
  worker: 2

resources:
  single: {requests: {cpu: 200m, memory: 768Mi}}
  web: {requests: {cpu: 100m, memory: 512Mi}}
  worker: {requests: {cpu: 200m, memory: 512Mi}}
  beat: {requests: {cpu: 20m, memory: 128Mi}}

podAnnotations: {}
nodeSelector: {}
tolerations: []
affinity: {}

# For the host of baseUrl.
ingress:
  enabled: false
  className: ""
  annotations: {}
  tlsSecret: ""

# These two need the Prometheus Operator.
serviceMonitor:
  # A Secret whose key `token` holds the output of `whyscale token add prometheus`. Setting it enables the monitor.
  tokenSecret: ""
  labels: {}
prometheusRule:
  enabled: false
  staleAfterSeconds: 300
  labels: {}
