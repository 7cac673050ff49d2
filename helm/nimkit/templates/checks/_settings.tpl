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
{{- $located := `^($|/|[a-z][a-z0-9]*://|\$\()` }}
{{- if not (regexMatch $located ($model.modelPath | default "")) }}
  model.modelPath "{{ $model.modelPath }}" needs a scheme, as in hf://org/model, or must be an absolute path.
{{- end }}
{{- if not (regexMatch $located ($model.lora.source | default "")) }}
  model.lora.source "{{ $model.lora.source }}" must be an absolute path: where the adapters' volume is mounted.
{{- end }}
{{- if regexMatch `(^|/)llm-nim$|model-free-nim$` .Values.image.repository }}
  {{- $variable := get (include "nimkit.givenVariables" . | fromYaml) (ternary "NIM_MODEL_PATH" "NIM_MODEL_NAME" $second) }}
  {{- $argument := regexMatch `(^|\s)(--model(-path)?[=\s]|\w+://)` (include "nimkit.givenFlags" .) }}
  {{- if not (or $model.modelPath $variable $argument .Values.customCommand) }}
    model.modelPath is needed, since {{ .Values.image.repository }} holds no model: name the weights, as in hf://org/model.
  {{- end }}
{{- end }}
{{- end }}
