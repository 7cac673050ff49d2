{{- define "nimkit.tag" -}}
{{- $image := .Values.image }}
{{- if $image.tag }}
{{- $image.tag }}
{{- else if and (not $image.digest) (eq $image.repository "nvcr.io/nim/meta/llama-3.1-8b-instruct") }}
{{- .Chart.AppVersion }}
{{- end }}
{{- end }}

{{/* The NIM release that the tag names, or nothing. "-variant" images are numbered in a way of their own. */}}
{{- define "nimkit.version" -}}
{{- $tag := include "nimkit.tag" . }}
{{- if and (regexMatch `^[123](\.\d+){0,2}($|[-@])` $tag) (not (contains "-variant" $tag)) }}
{{- regexFind `^[\d.]+` $tag }}
{{- end }}
{{- end }}

{{/* "1" or "2"; nothing where it cannot be told, which stops the render. */}}
{{- define "nimkit.generation" -}}
{{- .Values.image.generation | default (include "nimkit.version" . | trunc 1 | replace "3" "2") }}
{{- end }}

{{/* Whose names the settings and metrics have: "nim-1", "vllm" or "sglang". */}}
{{- define "nimkit.dialect" -}}
{{ eq (include "nimkit.generation" .) "1" | ternary "nim-1" .Values.model.engine }}
{{- end }}

{{/* Takes (list $ image): the image fields of a container built from deploy/Dockerfile. */}}
{{- define "nimkit.kitImage" -}}
{{- $image := last . -}}
image: {{ printf "%s:%s" $image.repository ($image.tag | default (first .).Chart.Version) | quote }}
imagePullPolicy: {{ $image.pullPolicy }}
{{- end }}

{{/* The image fields of the server, which the test and the pre-warm Job share. */}}
{{- define "nimkit.serverImage" -}}
{{- if .Values.mock.enabled }}
{{- include "nimkit.kitImage" (list . .Values.mock.image) }}
{{- else }}
{{- $tagged := list .Values.image.repository (include "nimkit.tag" .) | compact | join ":" -}}
image: {{ list $tagged .Values.image.digest | compact | join "@" | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
{{- end }}
{{- end }}
