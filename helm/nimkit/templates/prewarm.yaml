{{- /* Not empty on an upgrade whose volume exists: the Job then runs first, while the old servers still answer. */}}
{{- define "nimkit.prewarmsFirst" -}}
{{- if and .Release.IsUpgrade (or .Values.nfs.enabled (lookup "v1" "PersistentVolumeClaim" .Release.Namespace (include "nimkit.claimName" .))) }}true{{ end }}
{{- end }}

{{- define "nimkit.prewarmPod" -}}
{{- $download := ternary "true" `download-to-cache --profiles "$1"` .Values.mock.enabled -}}
metadata:
  labels:
    {{- include "nimkit.selector" (list . "prewarm") | nindent 4 }}
spec:
  {{- include "nimkit.serverImagePod" . | nindent 2 }}
  restartPolicy: Never
  {{- if and (include "nimkit.singleNodeClaim" .) (include "nimkit.mostReplicas" . | int) }}
  affinity:
    podAffinity:
      {{- /* Only the server's node can mount the claim; but before an upgrade there may be no server. */}}
      {{- if include "nimkit.prewarmsFirst" . }}
      preferredDuringSchedulingIgnoredDuringExecution:
        - weight: 100
          podAffinityTerm:
            {{- include "nimkit.besideServer" . | nindent 12 }}
      {{- else }}
      requiredDuringSchedulingIgnoredDuringExecution:
        - {{ include "nimkit.besideServer" . | indent 10 | trim }}
      {{- end }}
  {{- end }}
  containers:
    - name: prewarm
      {{- include "nimkit.serverImageContainer" . | nindent 6 }}
      command:
        - sh
        - -c
        - {{ printf `[ -e "$0" ] || { %s && touch "$0"; }` $download | quote }}
        - {{ include "nimkit.prewarmMarker" . | quote }}
        - {{ .Values.model.profile | quote }}
      env:
        {{- include "nimkit.env" . | nindent 8 }}
      resources: {{ toJson .Values.prewarm.resources }}
      volumeMounts:
        {{- include "nimkit.volumeMounts" . | nindent 8 }}
  volumes:
    {{- include "nimkit.volumes" . | nindent 4 }}
{{- end }}

{{- if .Values.prewarm.enabled }}
{{- $pod := include "nimkit.prewarmPod" . }}
apiVersion: batch/v1
kind: Job
metadata:
  {{- /* A Job's pod cannot be changed, so another pod gets another name. */}}
  {{- include "nimkit.metadata" (list . "prewarm" (print "-prewarm-" (sha256sum $pod | trunc 6))) | nindent 2 }}
  {{- if include "nimkit.prewarmsFirst" . }}
  annotations:
    helm.sh/hook: pre-upgrade
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
  {{- end }}
spec:
  backoffLimit: 3
  template:
    {{- $pod | nindent 4 }}
{{- end }}
