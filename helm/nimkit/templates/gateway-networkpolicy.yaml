{{- if and .Values.gateway.enabled .Values.networkPolicy.enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "nimkit.metadata" (list . "gateway" "-gateway") | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "nimkit.selector" (list . "gateway") | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    {{- include "nimkit.admit" (list (include "nimkit.frontCallers" .) 8080) | trim | nindent 4 }}
    {{- include "nimkit.admit" (list (include "nimkit.scrapers" .) 9090) | trim | nindent 4 }}
{{- end }}
