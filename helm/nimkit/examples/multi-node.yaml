# One model over two nodes of eight GPUs. Install the LeaderWorkerSet controller first.
image:
  repository: nvcr.io/nim/nvidia/vllm-model-free-nim
  tag: "2.1.5"
model:
  modelPath: hf://meta-llama/Llama-3.1-405B-Instruct
  servedName: llama-405b
  hfTokenSecret: hf-token
multiNode:
  enabled: true
  workers: 2
  gpusPerNode: 8
resources:
  requests: {cpu: "32", memory: 256Gi}
persistence:
  accessMode: ReadWriteMany
  storageClass: shared-files  # a class of yours that allows ReadWriteMany
  size: 2Ti
startupProbe:
  failureThreshold: 2160  # three hours, for 800 GB of weights
