{{- if .Values.networkPolicy.enabled }}
{{- $group := include "nimkit.components" (list . "server" "worker") }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "nimkit.metadata" (list . "server" "") | nindent 2 }}
spec:
  podSelector:
    {{- $group | nindent 4 }}
  policyTypes: [Ingress]
  ingress:
    {{- include "nimkit.admit" (list (include "nimkit.serverCallers" .) .Values.model.openaiPort) | trim | nindent 4 }}
    {{- if .Values.multiNode.enabled }}
    {{- /* Ray and NCCL choose their ports freely. */}}
    - from:
        - podSelector:
            {{- $group | nindent 12 }}
    {{- end }}
{{- end }}
