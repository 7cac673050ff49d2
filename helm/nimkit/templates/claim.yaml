{{- if and (eq (include "nimkit.storage" .) "sharedClaim") (not .Values.persistence.existingClaim) }}
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  {{- include "nimkit.metadata" (list . "server" "") | nindent 2 }}
  annotations:
    {{- merge (dict "helm.sh/resource-policy" "keep") (.Values.persistence.annotations | default dict) | toYaml | nindent 4 }}
spec:
  {{- include "nimkit.claimSpec" . | nindent 2 }}
{{- end }}
