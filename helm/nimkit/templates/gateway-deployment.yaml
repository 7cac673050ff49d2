{{- if .Values.gateway.enabled }}
{{- $gateway := .Values.gateway }}
{{- $keys := ternary (list "--open") (list "--keys-file" "/etc/nimkit/keys/NIMKIT_GATEWAY_KEYS") $gateway.open }}
{{- $servers := list "--url" (include "nimkit.serviceUrl" .) }}
{{- if $gateway.routes }}{{ $servers = list "--routes" "/etc/nimkit/routes/routes.yaml" }}{{ end }}
{{- $args := concat (list "gateway") $servers (list "--host" "0.0.0.0" "--port" "8080" "--metrics-port" "9090") }}
{{- $env := $gateway.env | default list }}
{{- with $gateway.limitStoreSecret }}
{{- $reference := dict "secretKeyRef" (dict "name" . "key" "NIMKIT_GATEWAY_LIMIT_STORE") }}
{{- $env = append $env (dict "name" "NIMKIT_GATEWAY_LIMIT_STORE" "valueFrom" $reference) }}
{{- end }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "nimkit.metadata" (list . "gateway" "-gateway") | nindent 2 }}
spec:
  replicas: {{ $gateway.replicaCount }}
  strategy:
    type: RollingUpdate
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels:
      {{- include "nimkit.selector" (list . "gateway") | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "nimkit.selector" (list . "gateway") | nindent 8 }}
    spec:
      {{- include "nimkit.podDefaults" . | nindent 6 }}
      {{- include "nimkit.fields" (dict
        "imagePullSecrets" $gateway.image.pullSecrets
        "tolerations" .Values.tolerations
        "topologySpreadConstraints" (include "nimkit.spread" (list . "gateway") | fromYamlArray)) | nindent 6 }}
      terminationGracePeriodSeconds: {{ include "nimkit.graceSeconds" . }}
      containers:
        - name: gateway
          {{- include "nimkit.kitImage" (list . $gateway.image) | nindent 10 }}
          args: {{ concat $args $keys ($gateway.extraArgs | default list) | toJson }}
          {{- include "nimkit.fields" (dict "env" $env "resources" $gateway.resources) | nindent 10 }}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            readOnlyRootFilesystem: true
          terminationMessagePolicy: FallbackToLogsOnError
          ports:
            - {name: http-openai, containerPort: 8080}
            - {name: metrics, containerPort: 9090}
          startupProbe:
            httpGet: {path: /v1/health/live, port: http-openai}
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 60
          readinessProbe:
            {{- /* Not /ready: with no server ready, the gateway must stay in its Service to answer 503. */}}
            httpGet: {path: /v1/health/live, port: http-openai}
            periodSeconds: 5
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /v1/health/live, port: http-openai}
            timeoutSeconds: 5
            failureThreshold: 6
          lifecycle:
            preStop:
              {{- /* The gateway drains by itself, once its address has left the Service. */}}
              exec: {command: [sleep, {{ .Values.drain.delaySeconds | quote }}]}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
            {{- if $gateway.keysSecret }}
            {{- /* With no subPath, a rotated key reaches the running pod. */}}
            - {name: keys, mountPath: /etc/nimkit/keys, readOnly: true}
            {{- end }}
            {{- if $gateway.routes }}
            - {name: routes, mountPath: /etc/nimkit/routes, readOnly: true}
            {{- end }}
      volumes:
        - {name: tmp, emptyDir: {}}
        {{- if $gateway.routes }}
        - name: routes
          configMap:
            name: {{ (include "nimkit.metadata" (list . "gateway" "-gateway") | fromYaml).name }}
        {{- end }}
        {{- with $gateway.keysSecret }}
        - name: keys
          secret:
            secretName: {{ . | quote }}
            items: [{key: NIMKIT_GATEWAY_KEYS, path: NIMKIT_GATEWAY_KEYS}]
        {{- end }}
{{- end }}
