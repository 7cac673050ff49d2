# No way out: the image comes from your own registry, and the weights from a claim that you filled.
image:
  repository: registry.example.com/nim/meta/llama-3.1-8b-instruct
  tag: "2.1.7"
imagePullSecrets:
  - name: registry-login
model:
  profile: vllm-bf16-tp1-pp1  # the profile that you downloaded
airGap:
  enabled: true
persistence:
  existingClaim: nim-weights
