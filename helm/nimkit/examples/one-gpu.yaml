# Llama 3.1 8B on one GPU, with tool calling. The shorter context leaves more of a small GPU to the weights.
image:
  repository: nvcr.io/nim/meta/llama-3.1-8b-instruct
  tag: "2.1.7"
model:
  maxModelLen: 16384
  toolCallParser: llama3_json
resources:
  requests: {cpu: "4", memory: 24Gi}
