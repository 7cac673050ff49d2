# The keys that values files for NVIDIA's nim-llm chart set, each with a value that is not the default.
# Those that rule others out (storage, Deployment, autoscaling, several nodes) have tests of their own.
image: {repository: nvcr.io/nim/meta/llama3-8b-instruct, tag: "1.0.3", pullPolicy: Always}
imagePullSecrets: [{name: pull}]
model:
  ngcAPISecret: ngc
  ngcAPIKey: nvapi-"quoted"
  hfTokenSecret: hf
  name: meta/llama3-8b-instruct
  modelPath: /weights
  profile: tensorrt_llm
  nimCache: /nim-cache
  openaiPort: 9000
  jsonLogging: false
  logLevel: DEBUG
  labels: {team: search}
  legacyCompat: false
env:
  - {name: NIM_CACHE_PATH, value: /nim-cache/mine}
customCommand: [/bin/run]
customArgs: [--fast]
initContainers:
  ngcInit: {}
  extraInit: [{name: prepare, image: registry.example.com/prepare}]
resources:
  limits: {nvidia.com/gpu: 2, cpu: "8", memory: 24Gi}
replicaCount: 3
statefulSet: {enabled: true}
persistence:
  enabled: true
  storageClass: fast
  accessMode: ReadWriteOnce
  size: 80Gi
  annotations: {backup: "no"}
  stsPersistentVolumeClaimRetentionPolicy: {whenDeleted: Retain, whenScaled: Delete}
extraVolumes:
  weights: {emptyDir: {}}
extraVolumeMounts:
  - {name: weights, mountPath: /weights}
podSecurityContext: {runAsUser: 1001, runAsGroup: 0, fsGroup: 2000}
containerSecurityContext: {readOnlyRootFilesystem: true}
serviceAccount: {create: true, name: nim-account, annotations: {role: reader}}
nodeSelector: {gpu: a100}
affinity: {podAntiAffinity: {}}
tolerations: [{key: dedicated, operator: Exists}]
podAnnotations: {owner: search}
service:
  type: NodePort
  openaiPort: 80
  name: nim-llm-service
  annotations: {internal: "true"}
  labels: {tier: llm}
ingress:
  enabled: true
  className: alb
  annotations: {nginx.ingress.kubernetes.io/proxy-read-timeout: "90"}
  tls: [{secretName: tls, hosts: [llm.example.com]}]
  hosts:
    - host: llm.example.com
      paths: [{path: /v1, pathType: ImplementationSpecific, serviceType: openai}]
startupProbe:
  enabled: true
  path: /started
  initialDelaySeconds: 40
  timeoutSeconds: 1
  periodSeconds: 10
  successThreshold: 1
  failureThreshold: 180
readinessProbe: {enabled: false}
livenessProbe: {method: script, command: [alive.sh]}
metrics:
  enabled: true
  serviceMonitor: {enabled: true, additionalLabels: {release: prometheus}}
