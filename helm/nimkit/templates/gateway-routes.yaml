{{- if and .Values.gateway.enabled .Values.gateway.routes }}
{{- $models := deepCopy .Values.gateway.routes }}
{{- range $name, $route := $models }}
  {{- $servers := $route }}
  {{- if kindIs "map" $route }}{{ $servers = $route.servers }}{{ end }}
  {{- if not (and $servers (kindIs "slice" $servers)) }}
    {{- fail (printf "gateway.routes.%s needs a list of servers, such as [{url: http://other:8000}], or [{}] for this release's own." $name) }}
  {{- end }}
  {{- range $servers }}
    {{- if or (not (kindIs "map" .)) (omit . "url" "model" "weight" "api_key_env") }}
      {{- fail (printf "gateway.routes.%s: a server is a mapping with no fields but url, model, weight and api_key_env." $name) }}
    {{- end }}
    {{- if not (hasKey . "url") }}{{ $_ := set . "url" (include "nimkit.serviceUrl" $) }}{{ end }}
  {{- end }}
{{- end }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "nimkit.metadata" (list . "gateway" "-gateway") | nindent 2 }}
data:
  routes.yaml: |
    {{- dict "models" $models | toYaml | nindent 4 }}
{{- end }}
