{{- if and .Values.podDisruptionBudget.enabled (gt (include "nimkit.mostReplicas" . | int) 1) }}
{{ include "nimkit.disruptionBudget" (list . "server" "") }}
{{- end }}
