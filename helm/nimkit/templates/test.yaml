apiVersion: v1
kind: Pod
metadata:
  {{- include "nimkit.metadata" (list . "test" "-test") | nindent 2 }}
  annotations:
    helm.sh/hook: test
    helm.sh/hook-delete-policy: before-hook-creation
spec:
  {{- include "nimkit.serverImagePod" . | nindent 2 }}
  restartPolicy: Never
  {{- /* A server's node has the image already; elsewhere it is 12 GB to pull. */}}
  affinity:
    podAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        - {{ include "nimkit.besideServer" . | indent 10 | trim }}
  containers:
    - name: test
      {{- include "nimkit.serverImageContainer" . | nindent 6 }}
      {{- include "nimkit.scriptResources" . | nindent 6 }}
      command: [python3, /etc/nimkit/scripts/smoke.py]
      args:
        - {{ include "nimkit.serviceUrl" . }}
        - --generation={{ include "nimkit.generation" . }}
        {{- with .Values.model.name | default .Values.model.servedName }}
        - {{ print "--model=" . | quote }}
        {{- end }}
        {{- if .Values.model.toolCallParser }}
        - --tools
        {{- end }}
        {{- if .Values.mock.enabled }}
        - --mock
        {{- end }}
      volumeMounts:
        - {name: scripts, mountPath: /etc/nimkit/scripts, readOnly: true}
  volumes:
    {{- include "nimkit.scriptsVolume" . | nindent 4 }}
