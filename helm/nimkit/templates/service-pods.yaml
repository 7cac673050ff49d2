{{- if eq (include "nimkit.workload" . | fromYaml).kind "StatefulSet" }}
{{- /* Gives each pod a name in DNS. It lists no port, so the ServiceMonitor does not scrape twice. */}}
apiVersion: v1
kind: Service
metadata:
  {{- include "nimkit.metadata" (list . "server" "-pods") | nindent 2 }}
spec:
  clusterIP: None
  selector:
    {{- include "nimkit.selector" (list . "server") | nindent 4 }}
{{- end }}
