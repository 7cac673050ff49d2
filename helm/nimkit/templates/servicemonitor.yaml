{{- if .Values.metrics.serviceMonitor.enabled }}
{{- /* The first release of NIM had no /v1 before its metrics. */}}
{{- $path := hasPrefix "1.0." (include "nimkit.version" .) | ternary "/metrics" "/v1/metrics" }}
{{ include "nimkit.serviceMonitor" (list . "server" "" "http-openai" $path) }}
{{- end }}
