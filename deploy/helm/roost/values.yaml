# shadow only reads the cluster. active gates and releases the GPU pods of
# namespaces that have the label roost/enabled=true.
mode: shadow

# No image is published: build deploy/Dockerfile, and push it to your registry.
image:
  repository: roost
  tag: ""  # the chart's appVersion
  pullPolicy: IfNotPresent
imagePullSecrets: []

# In active mode one replica leads and the others stand by. Each keeps its own log.
replicas: 1

policy: agent
maxWait: 24h
# The most of the cluster that jobs started by the guard may hold, from 0 to 1. Left null, the server's default.
guardShare: null
# Divide the GPUs equally among the namespaces that want them.
fairShare: false
# Weights and GPU quotas by namespace, which turn fair share on: {vision: {weight: 2}, speech: {quota: 16}}.
accounts: {}
# The names under which kube-scheduler runs. Left empty, default-scheduler and hami-scheduler.
schedulerNames: []
# The node label that names a rack. Left empty, topology.kubernetes.io/rack.
rackLabel: ""
# The first guess at the run time of a pod that gives neither steps nor a duration.
defaultDuration: 1h
# More flags for `roost serve`, such as --profile=/etc/roost/files/profile.yaml.
extraArgs: []
# A ConfigMap to mount at /etc/roost/files, for a profile or a checkpoint.
filesConfigMap: ""
# Keys of that ConfigMap: the checkpoint that decides, in place of the shipped one, and one
# that is only scored beside it. The server loads each again when it changes.
checkpoint: ""
candidate: ""

# A Secret whose key `token` guards the API. Left empty, one is generated.
tokenSecret: ""

# The volume of the decision log. Without it the log lasts as long as the pod.
persistence:
  enabled: true
  size: 2Gi
  storageClass: ""

webhook:
  port: 8443

watchdog:
  replicas: 2
  # How long the leader's Lease may go unrenewed before every gated pod is freed.
  grace: 30s

resources:
  requests: {cpu: 500m, memory: 512Mi}
priorityClassName: ""
nodeSelector: {}
tolerations: []
