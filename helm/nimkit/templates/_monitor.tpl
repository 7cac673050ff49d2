{{/* Takes (list $ component suffix port path). */}}
{{- define "nimkit.serviceMonitor" -}}
{{- $monitor := (first .).Values.metrics.serviceMonitor }}
{{- $metadata := include "nimkit.metadata" (slice . 0 3) | fromYaml -}}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- mergeOverwrite $metadata (dict "labels" ($monitor.additionalLabels | default dict)) | toYaml | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "nimkit.selector" (slice . 0 2) | nindent 6 }}
  endpoints:
    - {port: {{ index . 3 }}, path: {{ index . 4 }}, interval: {{ $monitor.interval | quote }}}
{{- end }}
