{{- if .Values.metrics.dashboard.enabled }}
{{- $metadata := include "nimkit.metadata" (list . "monitoring" "-dashboard") | fromYaml }}
{{- $_ := merge $metadata.labels (.Values.metrics.dashboard.labels | default dict) }}
{{- /* Grafana keeps the dashboards of all releases in one place, so each needs its own uid, title and file name. */}}
{{- $release := printf "%s/%s" .Release.Namespace .Release.Name }}
{{- $uid := printf "nimkit-%s" (sha256sum $release | trunc 12) }}
{{- $dashboard := include "nimkit.scopedQueries" (list . "files/dashboard.json") | fromJson }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- toYaml $metadata | nindent 2 }}
data:
  {{ $uid }}.json: |
    {{- merge (dict "uid" $uid "title" (print "NIM: " $release)) $dashboard | toPrettyJson | nindent 4 }}
{{- end }}
