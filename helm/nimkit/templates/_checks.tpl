{{/* What the values schema cannot say. validate.yaml runs these checks and stops the render. */}}

{{- define "nimkit.check.keys" }}
{{- range $path, $advice := .Files.Get "files/refused-keys.yaml" | fromYaml }}
  {{- $value := $.Values }}
  {{- range splitList "." $path }}{{ $value = index $value . }}{{ end }}
  {{- if $value }}
    {{ $path }} is not read by this chart: {{ $advice }}.
  {{- end }}
{{- end }}
{{- end }}

{{- define "nimkit.check.images" }}
{{- $image := .Values.image }}
{{- if not (kindIs "string" ($image.tag | default "")) }}
  image.tag must be in quotes (or given with --set-string): YAML reads 1.10 as 1.1, which is an older release.
{{- else if not (or (include "nimkit.tag" .) $image.digest) }}
  image.tag is needed for {{ $image.repository }}: each model has its own releases.
{{- else if hasPrefix "sha256:" (include "nimkit.tag" .) }}
  image.tag holds a digest: move it to image.digest.
{{- else if not (include "nimkit.generation" .) }}
  image.tag "{{ $image.tag }}" does not tell whether this is NIM 1.x or 2.x: set image.generation to 1 or 2.
{{- end }}
{{- range $part := list "mock" "gateway" }}
  {{- $values := get $.Values $part }}
  {{- $name := print "registry.example.com/nimkit:" $.Chart.Version }}
  {{- if and $values.enabled (not $values.image.repository) }}
    {{ $part }}.image.repository is needed, since no image of nimkit is published. In nimkit's source folder, run `docker build -f deploy/Dockerfile -t {{ $name }} .` and `docker push {{ $name }}` with your own registry, then set {{ $part }}.image.repository and {{ $part }}.image.tag.
  {{- end }}
{{- end }}
{{- end }}

{{- define "nimkit.check.settings" }}
{{- $model := .Values.model }}
{{- $second := eq (include "nimkit.generation" .) "2" }}
{{- if and $second (has $model.profile (list "vllm" "sglang" "tensorrt_llm" "trtllm")) }}
  model.profile "{{ $model.profile }}" is a bare engine name, which only 1.x takes: give a profile's id or full name, or leave it empty.
{{- end }}
{{- if and $model.lora.source (contains "-tp" (toString $model.profile)) (not (contains "lora" (toString $model.profile))) }}
  model.lora.source needs a profile with LoRA in its name, and model.profile is "{{ $model.profile }}".
{{- end }}
{{- if and (not $model.lora.source) (or $model.lora.maxRank $model.lora.refreshSeconds) }}
  model.lora.source is needed for the other keys of model.lora to have an effect.
{{- end }}
{{- if and $model.ngcAPIKey (not $model.ngcAPISecret) }}
  model.ngcAPIKey needs model.ngcAPISecret, the name of the Secret to make.
{{- end }}
{{- range $setting := include "nimkit.settings" . | fromYamlArray }}
  {{- if hasPrefix "--" .name }}
    {{- range $.Values.customArgs }}
      {{- if eq (splitList "=" . | first) $setting.name }}
        {{ $setting.key }} and {{ $setting.name }} in customArgs set the same thing: keep one.
      {{- end }}
    {{- end }}
    {{- range $.Values.env }}
      {{- if eq .name $setting.variable }}
        {{ $setting.key }} would win over {{ .name }} in env: keep one.
      {{- end }}
    {{- end }}
  {{- end }}
{{- end }}
{{- end }}

{{- define "nimkit.check.environment" }}
{{- $second := eq (include "nimkit.generation" .) "2" }}
{{- $port := toString .Values.model.openaiPort }}
{{- $secretKeys := dict "NGC_API_KEY" "model.ngcAPISecret" "NGC_CLI_API_KEY" "model.ngcAPISecret" "HF_TOKEN" "model.hfTokenSecret" "NIM_API_KEY" "valueFrom" "NIMKIT_GATEWAY_KEYS" "gateway.keysSecret" }}
{{- $retired := dict "NIM_MODEL_NAME" "model.modelPath" "NIM_ENABLE_AUTO_TOOL_CHOICE" "model.toolCallParser" "NIM_TOOL_CALL_PARSER" "model.toolCallParser" "NIM_GUIDED_DECODING_BACKEND" "model.structuredOutputBackend" }}
{{- $names := list }}
{{- range concat (.Values.env | default list) (.Values.gateway.env | default list) }}
  {{- if and .value (hasKey $secretKeys .name) }}
    env holds {{ .name }} in plain text, for anyone who may read pods: put it in a Secret and use {{ get $secretKeys .name }}.
  {{- end }}
{{- end }}
{{- range .Values.env }}
  {{- $names = append $names .name }}
  {{- if and $second (hasKey $retired .name) }}
    env sets {{ .name }}, which NIM 2.x ignores: use {{ get $retired .name }}.
  {{- else if and (has .name (list "NIM_SERVER_PORT" "NIM_HTTP_API_PORT" "NIM_HEALTH_PORT")) (ne (toString .value) $port) }}
    env sets {{ .name }}, which the probes and the Service would not follow: use model.openaiPort.
  {{- else if and $second (eq .name "NIM_MODEL_PROFILE") (has .value (list "vllm" "sglang" "tensorrt_llm" "trtllm")) }}
    env sets NIM_MODEL_PROFILE to a bare engine name, which only 1.x takes: give model.profile an id or a full name.
  {{- else if and $.Values.prewarm.enabled (eq .name "NIM_MODEL_PROFILE") }}
    env sets NIM_MODEL_PROFILE, which the pre-warm Job would not follow: use model.profile.
  {{- end }}
{{- end }}
{{- if and $second (eq $port "8001") (not (has "NIM_BACKEND_PORT" $names)) }}
  model.openaiPort 8001 is taken by the engine inside NIM 2.x: choose another.
{{- end }}
{{- range $key := list "https" "http" }}
  {{- if contains "@" (get $.Values.proxy $key | toString) }}
    proxy.{{ $key }} holds a password, which anyone who may read pods would see: give the address alone here, and set {{ upper $key }}_PROXY and {{ $key }}_proxy in env from a Secret.
  {{- end }}
{{- end }}
{{- end }}

{{- define "nimkit.check.gpus" }}
{{- $group := .Values.multiNode }}
{{- $perPod := include "nimkit.gpusPerPod" . | int }}
{{- $have := mul $perPod (include "nimkit.groupSize" .) }}
{{- $split := include (ternary "nimkit.groupParallelism" "nimkit.parallelism" $group.enabled) . | fromYaml }}
{{- $need := mul (max $split.tensor 1) (max $split.pipeline 1) }}
{{- if and $have (or (gt $need $have) (and $group.enabled (ne $need $have))) }}
  model.tensorParallelSize x model.pipelineParallelSize (or model.profile) takes {{ $need }} GPUs, and {{ ternary "multiNode.workers x multiNode.gpusPerNode" "resources.limits" $group.enabled }} gives {{ $have }}.
{{- end }}
{{- range $kind, $size := include "nimkit.profileParallelism" . | fromYaml }}
  {{- if and $size (ne (int $size) (get $split $kind | int)) }}
    model.{{ $kind }}ParallelSize differs from the {{ $size }} in the name of model.profile: keep one.
  {{- end }}
{{- end }}
{{- if $group.enabled }}
  {{- if and $group.gpusPerNode (ne (int $group.gpusPerNode) $perPod) }}
    multiNode.gpusPerNode is {{ $group.gpusPerNode }} and resources.limits asks for {{ $perPod }} GPUs: keep one.
  {{- end }}
  {{- if lt (int $group.workers) 2 }}
    multiNode.workers counts the leader too, so it is at least 2.
  {{- end }}
  {{- if eq (include "nimkit.generation" .) "1" }}
    multiNode.enabled needs NIM 2.x: 1.x runs on MPI, which this chart does not set up.
  {{- end }}
  {{- if not $group.leaderWorkerSet.enabled }}
    multiNode.leaderWorkerSet.enabled must stay true: this chart makes no MPIJob.
  {{- end }}
{{- end }}
{{- end }}

{{- define "nimkit.check.storage" }}
{{- $claim := .Values.persistence }}
{{- $storage := include "nimkit.storage" . }}
{{- $chosen := include "nimkit.fields" (dict "persistence.enabled" (or $claim.enabled $claim.existingClaim) "hostPath.enabled" .Values.hostPath.enabled "nfs.enabled" .Values.nfs.enabled) | fromYaml }}
{{- if gt (len $chosen) 1 }}
  {{ keys $chosen | sortAlpha | join " and " }} each name a place for the weights: keep one.
{{- end }}
{{- if and $claim.existingClaim (eq $storage "emptyDir") }}
  persistence.existingClaim would go unused, since persistence.enabled is false.
{{- end }}
{{- if and .Values.nfs.enabled (not .Values.nfs.server) }}
  nfs.enabled needs nfs.server.
{{- end }}
{{- if and .Values.nfs.enabled .Values.nfs.readOnly (or .Values.prewarm.enabled (eq (include "nimkit.generation" .) "2")) }}
  nfs.readOnly must be false: NIM 2.x writes to its cache even when it is full, and so does the pre-warm Job.
{{- end }}
{{- $pods := mul (include "nimkit.mostReplicas" .) (include "nimkit.groupSize" .) }}
{{- if and (include "nimkit.singleNodeClaim" .) (gt $pods 1) }}
  {{ $pods }} pods (replicaCount, autoscaling.maxReplicas or multiNode.workers) cannot share one {{ $claim.accessMode }} claim: set persistence.accessMode=ReadWriteMany if the storage allows it{{ if not .Values.multiNode.enabled }}, or give each its own with statefulSet.enabled=true and no persistence.existingClaim{{ end }}.
{{- end }}
{{- if .Values.prewarm.enabled }}
  {{- if or (not (has $storage (list "sharedClaim" "nfs"))) (eq $claim.accessMode "ReadWriteOncePod") }}
    prewarm.enabled needs a volume that the Job shares with the servers: set persistence.accessMode=ReadWriteMany, persistence.existingClaim or nfs.enabled.
  {{- end }}
  {{- if not .Values.model.profile }}
    prewarm.enabled needs model.profile: with no GPU to look at, the Job cannot choose one.
  {{- end }}
{{- end }}
{{- if .Values.airGap.enabled }}
  {{- if .Values.prewarm.enabled }}
    airGap.enabled forbids the download that prewarm.enabled asks for: fill the volume first, then switch.
  {{- end }}
  {{- if and (eq $storage "emptyDir") (not (hasPrefix "/" (toString .Values.model.modelPath))) }}
    airGap.enabled needs weights that are already there: set persistence.existingClaim, hostPath, nfs or a local model.modelPath.
  {{- end }}
{{- end }}
{{- end }}

{{- define "nimkit.check.workload" }}
{{- with .Values.deployment.strategy }}
  {{- $surges := and (ne (toString .type) "Recreate") (not (has (dig "rollingUpdate" "maxSurge" 1 . | toString) (list "0" "0%"))) }}
  {{- if ne (include "nimkit.workload" $ | fromYaml).kind "Deployment" }}
    deployment.strategy is for a Deployment: set statefulSet.enabled=false, on one node.
  {{- else if and $surges (include "nimkit.singleNodeClaim" $) }}
    deployment.strategy starts a second pod, which could not mount the claim: set maxSurge to 0, or persistence.accessMode=ReadWriteMany.
  {{- end }}
{{- end }}
{{- with .Values.autoscaling }}
  {{- if and .enabled (gt (int .minReplicas) (int .maxReplicas)) }}
    autoscaling.minReplicas is above autoscaling.maxReplicas.
  {{- end }}
{{- end }}
{{- $user := mergeOverwrite (deepCopy (.Values.podSecurityContext | default dict)) (.Values.containerSecurityContext | default dict) }}
{{- if and $user.runAsNonRoot (eq (toString $user.runAsUser) "0") }}
  runAsUser is 0, which podSecurityContext.runAsNonRoot forbids: set that to false if you mean to run as root.
{{- end }}
{{- range $name := list "startupProbe" "readinessProbe" "livenessProbe" }}
  {{- $probe := get $.Values $name }}
  {{- if and (eq (toString $probe.method) "script") (not $probe.command) }}
    {{ $name }}.method "script" needs {{ $name }}.command.
  {{- end }}
{{- end }}
{{- end }}

{{- define "nimkit.check.network" }}
{{- if and .Values.ingress.enabled (not .Values.ingress.hosts) }}
  ingress.enabled needs ingress.hosts.
{{- end }}
{{- if and .Values.httpRoute.enabled (not .Values.httpRoute.parentRefs) }}
  httpRoute.enabled needs httpRoute.parentRefs.
{{- end }}
{{- if and .Values.service.loadBalancerSourceRanges (ne .Values.service.type "LoadBalancer") }}
  service.loadBalancerSourceRanges limits nothing unless service.type is LoadBalancer.
{{- end }}
{{- if and .Values.metrics.serviceMonitor.enabled (not .Values.metrics.enabled) }}
  metrics.serviceMonitor.enabled needs metrics.enabled.
{{- end }}
{{- with .Values.gateway }}
  {{- if and .enabled .open .keysSecret }}
    gateway.open would let callers in without the keys of gateway.keysSecret: keep one.
  {{- else if and .enabled (not .open) (not .keysSecret) }}
    gateway.keysSecret is needed: a Secret whose key NIMKIT_GATEWAY_KEYS lists the callers' keys. Set gateway.open=true to run with none.
  {{- end }}
{{- end }}
{{- end }}
