{{/*
Each engine setting that has a value: its key, and the variable or the flag that carries it to this
image. 1.x reads variables; 2.x takes its engine's flags, and still reads a few of the variables.
*/}}
{{- define "nimkit.settings" -}}
{{- $model := .Values.model }}
{{- $split := dict "tensor" $model.tensorParallelSize "pipeline" $model.pipelineParallelSize }}
{{- if .Values.multiNode.enabled }}{{ $split = include "nimkit.groupParallelism" . | fromYaml }}{{ end }}
{{- $values := dict
  "modelPath" $model.modelPath
  "servedName" $model.servedName
  "profile" $model.profile
  "maxModelLen" (int $model.maxModelLen)
  "tensorParallelSize" (int $split.tensor)
  "pipelineParallelSize" (int $split.pipeline)
  "toolCallParser" $model.toolCallParser
  "reasoningParser" $model.reasoningParser
  "structuredOutputBackend" $model.structuredOutputBackend
  "lora.source" $model.lora.source
  "lora.maxRank" (int $model.lora.maxRank)
  "lora.refreshSeconds" (int $model.lora.refreshSeconds) }}
{{- $dialect := include "nimkit.dialect" . }}
{{- range $key, $names := .Files.Get "files/settings.yaml" | fromYaml }}
{{- with get $values $key }}
{{- $name := get $names $dialect | default $names.variable }}
{{- /* A group's workers get no flags, and must agree with their leader on the split. */}}
{{- if and $.Values.multiNode.enabled (hasSuffix "ParallelSize" $key) }}{{ $name = $names.variable }}{{ end }}
- {key: model.{{ $key }}, name: {{ $name | quote }}, variable: {{ $names.variable }}, value: {{ quote . }}}
{{- end }}
{{- end }}
{{- end }}

{{/* Seconds that vLLM gets, after the drain, for a request that came in at the last moment. */}}
{{- define "nimkit.shutdownSeconds" }}30{{ end }}

{{- define "nimkit.serverArgs" -}}
{{- $args := .Values.customArgs | default list }}
{{- if eq (include "nimkit.dialect" .) "vllm" }}
{{- if .Values.model.toolCallParser }}{{ $args = append $args "--enable-auto-tool-choice" }}{{ end }}
{{- if .Values.model.lora.source }}{{ $args = append $args "--enable-lora" }}{{ end }}
{{- /* An unknown flag stops the server, so this one goes only where it is known to exist. */}}
{{- $known := semverCompare ">=2.0.2" (include "nimkit.version" . | default "0") }}
{{- $taken := or .Values.customCommand .Values.multiNode.enabled (contains "--shutdown-timeout" (join " " $args)) }}
{{- if and .Values.drain.enabled $known (not $taken) }}
{{- $args = concat $args (list "--shutdown-timeout" (include "nimkit.shutdownSeconds" .)) }}
{{- end }}
{{- end }}
{{- range include "nimkit.settings" . | fromYamlArray }}
{{- if hasPrefix "--" .name }}{{ $args = concat $args (list .name .value) }}{{ end }}
{{- end }}
{{- if .Values.multiNode.enabled }}{{ $args = concat (list "nim-serve-ray" "--head" "--port" "6379") $args }}{{ end }}
{{- toYaml $args }}
{{- end }}

{{/* The user's variables, as a map. One from a Secret or a ConfigMap has a value that cannot be known here. */}}
{{- define "nimkit.givenVariables" -}}
{{- range .Values.env }}
{{ toJson .name }}: {{ .valueFrom | empty | ternary (.value | default "") "(from valueFrom)" | toJson }}
{{- end }}
{{- end }}

{{/* The user's own flags, wherever they are given, as one line. */}}
{{- define "nimkit.givenFlags" -}}
{{- $passed := get (include "nimkit.givenVariables" . | fromYaml) "NIM_PASSTHROUGH_ARGS" }}
{{- concat (.Values.customCommand | default list) (.Values.customArgs | default list) (list $passed) | join " " }}
{{- end }}

{{/* The chart's variables with a plain value, as a map. An empty value is left out later. */}}
{{- define "nimkit.variables" -}}
{{- $model := .Values.model }}
{{- $dialect := include "nimkit.dialect" . -}}
NIM_CACHE_PATH: {{ $model.nimCache | quote }}
NIM_SERVER_PORT: {{ $model.openaiPort | quote }}
NIM_LOG_LEVEL: {{ $model.logLevel | quote }}
{{- /* Ray's workers lack the JSON formatter. */}}
NIM_JSONL_LOGGING: {{ and $model.jsonLogging (not .Values.multiNode.enabled) | ternary "1" "0" | quote }}
{{- range include "nimkit.settings" . | fromYamlArray }}
{{- if not (hasPrefix "--" .name) }}
{{ .name }}: {{ .value | quote }}
{{- end }}
{{- end }}
{{- if eq $dialect "nim-1" }}
NIM_HTTP_API_PORT: {{ $model.openaiPort | quote }}
NIM_ENABLE_AUTO_TOOL_CHOICE: {{ if $model.toolCallParser }}"1"{{ end }}
{{- else if .Values.airGap.enabled }}
NIM_DISABLE_MODEL_DOWNLOAD: "1"
{{- end }}
{{- if .Values.multiNode.enabled }}
NIM_NUM_COMPUTE_NODES: {{ .Values.multiNode.workers | quote }}
CLUSTER_START_TIMEOUT: {{ .Values.multiNode.clusterStartTimeout | quote }}
{{- end }}
{{- include "nimkit.networkVariables" . }}
{{- end }}

{{- define "nimkit.networkVariables" -}}
{{- $proxy := .Values.proxy }}
{{- if or $proxy.https $proxy.http }}
{{- $inside := list "localhost" "127.0.0.1" ".svc" ".cluster.local" (print "." .Release.Namespace) }}
{{- $direct := concat $inside ($proxy.noProxy | default list) | join "," }}
{{- range $name, $value := dict "HTTPS_PROXY" $proxy.https "HTTP_PROXY" $proxy.http "NO_PROXY" $direct }}
{{ $name }}: {{ $value | quote }}
{{ lower $name }}: {{ $value | quote }}
{{- end }}
{{- end }}
{{- if or $proxy.https $proxy.http .Values.caBundle.configMap }}
NIM_SDK_USE_NATIVE_TLS: "1"
{{- end }}
{{- if .Values.caBundle.configMap }}
SSL_CERT_FILE: /etc/nimkit/ca/{{ .Values.caBundle.key }}
REQUESTS_CA_BUNDLE: /etc/nimkit/ca/{{ .Values.caBundle.key }}
{{- end }}
{{- end }}

{{/* The mock takes no engine flags, and answers to the name that the test will ask for. */}}
{{- define "nimkit.mockVariables" -}}
{{- $profiles := dict "nim-1" "nim-1-late" "vllm" "nim-2-vllm" "sglang" "nim-2-sglang" -}}
NIMKIT_MOCK_PROFILE: {{ .Values.mock.profile | default (get $profiles (include "nimkit.dialect" .)) | quote }}
NIM_SERVED_MODEL_NAME: {{ .Values.model.servedName | default .Values.model.name | quote }}
NIM_MAX_MODEL_LEN: {{ with .Values.model.maxModelLen }}{{ int . | quote }}{{ end }}
{{- end }}

{{/* The chart's variables, then the user's. A name appears once: server-side apply refuses a repeat. */}}
{{- define "nimkit.env" -}}
{{- $plain := include "nimkit.variables" . | fromYaml }}
{{- $secrets := dict }}
{{- if .Values.mock.enabled }}
{{- $plain = merge $plain (include "nimkit.mockVariables" . | fromYaml) }}
{{- else if not .Values.airGap.enabled }}
{{- $secrets = dict "NGC_API_KEY" .Values.model.ngcAPISecret "HF_TOKEN" .Values.model.hfTokenSecret }}
{{- end }}
{{- range .Values.env }}{{ $_ := unset $plain .name }}{{ $_ := unset $secrets .name }}{{ end }}
{{- $env := list }}
{{- range $name, $value := $plain }}
{{- if $value }}{{ $env = append $env (dict "name" $name "value" $value) }}{{ end }}
{{- end }}
{{- range $name, $secret := $secrets }}
{{- $source := dict "secretKeyRef" (dict "name" $secret "key" $name) }}
{{- if $secret }}{{ $env = append $env (dict "name" $name "valueFrom" $source) }}{{ end }}
{{- end }}
{{- concat $env (.Values.env | default list) | toYaml }}
{{- end }}

{{- define "nimkit.queueMetric" -}}
{{- $names := dict "nim-1" "num_requests_waiting" "vllm" "vllm:num_requests_waiting" "sglang" "sglang:num_queue_reqs" }}
{{- get $names (include "nimkit.dialect" .) }}
{{- end }}
