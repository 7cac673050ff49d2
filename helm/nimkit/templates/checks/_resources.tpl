{{/* Takes (list key amount). Kubernetes would read a bare 100 as bytes, and 100m as a tenth of one. */}}
{{- define "nimkit.check.size" }}
{{- if not (regexMatch `^\d*\.?\d+([KMGTPE]i|[kMGTPE]|[eE]\+?\d+)$|^\d{7,}$` (last . | toString)) }}
  {{ first . }} "{{ last . }}" is not a size that Kubernetes reads as meant: write it like 100Gi or 512Mi.
{{- end }}
{{- end }}

{{- define "nimkit.check.resources" }}
{{- include "nimkit.check.size" (list "persistence.size" .Values.persistence.size) }}
{{- include "nimkit.check.size" (list "shmSize" .Values.shmSize) }}
{{- range $path, $resources := dict "resources" .Values.resources "prewarm.resources" .Values.prewarm.resources "gateway.resources" .Values.gateway.resources }}
  {{- range $kind, $amounts := pick ($resources | default dict) "requests" "limits" }}
    {{- range $name, $amount := include "nimkit.fields" $amounts | fromYaml }}
      {{- $key := printf "%s.%s.%s" $path $kind $name }}
      {{- if and (regexMatch `(?i)^(nvidia[^/]*[/.])?gpus?$` $name) (ne $name "nvidia.com/gpu") }}
        {{ $key }} is offered by no node: write nvidia.com/gpu.
      {{- else if regexMatch `^(memory$|ephemeral-storage$|hugepages-)` $name }}
        {{- include "nimkit.check.size" (list $key $amount) }}
      {{- else if eq $name "cpu" }}
        {{- if not (regexMatch `^\d*\.?\d+m?$` (toString $amount)) }}
          {{ $key }} "{{ $amount }}" is not a number of cores: write it like 4 or 500m.
        {{- end }}
      {{- else if not (contains "/" $name) }}
        {{ $key }} is not a resource: use cpu, memory, ephemeral-storage or a full name such as nvidia.com/gpu (with --set, nvidia\.com/gpu).
      {{- else if and (hasPrefix "nvidia.com/" $name) (not (regexMatch `^\d+k?$` (toString $amount))) }}
        {{ $key }} must be a whole number: for part of a GPU, name a MIG resource.
      {{- end }}
    {{- end }}
  {{- end }}
{{- end }}
{{- end }}
