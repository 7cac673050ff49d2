{{- /* Takes (list $ path): that file, with Compose's job matchers replaced by this release's Services. */}}
{{- define "nimkit.scopedQueries" -}}
{{- $ := first . }}
{{- $service := printf "namespace='%s', service='%%s'" $.Release.Namespace }}
{{- $nim := printf $service (include "nimkit.serviceName" $) }}
{{- $gateway := printf $service (print (include "nimkit.fullname" $) "-gateway-metrics") }}
{{- $.Files.Get (last .) | replace "job='nim'" $nim | replace "job='gateway'" $gateway }}
{{- end }}

{{- if .Values.metrics.prometheusRule.enabled }}
{{- $metadata := include "nimkit.metadata" (list . "monitoring" "") | fromYaml }}
{{- $_ := merge $metadata.labels (.Values.metrics.prometheusRule.additionalLabels | default dict) }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- toYaml $metadata | nindent 2 }}
spec:
  groups:
    {{- range (include "nimkit.scopedQueries" (list . "files/alerts.yaml") | fromYaml).groups }}
    {{- if or (ne .name "gateway") $.Values.gateway.enabled }}
    {{- range .rules }}
    {{- $_ := merge .labels (dict "namespace" $.Release.Namespace "release" $.Release.Name) }}
    {{- end }}
    {{- list . | toYaml | nindent 4 }}
    {{- end }}
    {{- end }}
{{- end }}
