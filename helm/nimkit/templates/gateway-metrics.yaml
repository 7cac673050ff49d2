{{- if .Values.gateway.enabled }}
{{- /* A Service of its own, so that publishing the gateway never publishes its metrics. */}}
apiVersion: v1
kind: Service
metadata:
  {{- include "nimkit.metadata" (list . "gateway" "-gateway-metrics") | nindent 2 }}
spec:
  clusterIP: None
  selector:
    {{- include "nimkit.selector" (list . "gateway") | nindent 4 }}
  ports:
    - {name: metrics, port: 9090, targetPort: metrics}
{{- end }}
