{{- if and .Values.gateway.enabled .Values.metrics.serviceMonitor.enabled }}
{{ include "nimkit.serviceMonitor" (list . "gateway" "-gateway" "metrics" "/metrics") }}
{{- end }}
