apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "nimkit.metadata" (list . "server" "-scripts") | nindent 2 }}
data:
  {{- (.Files.Glob "files/*.py").AsConfig | nindent 2 }}
