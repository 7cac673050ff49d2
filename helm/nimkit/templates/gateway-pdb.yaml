{{- if and .Values.gateway.enabled .Values.podDisruptionBudget.enabled (gt (int .Values.gateway.replicaCount) 1) }}
{{ include "nimkit.disruptionBudget" (list . "gateway" "-gateway") }}
{{- end }}
