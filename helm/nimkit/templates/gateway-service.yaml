{{- if .Values.gateway.enabled }}
{{ include "nimkit.service" (list . "gateway" (include "nimkit.frontServiceName" .)) }}
{{- end }}
