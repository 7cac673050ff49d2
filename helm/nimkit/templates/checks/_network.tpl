{{- define "nimkit.check.network" }}
{{- if and .Values.ingress.enabled (not .Values.ingress.hosts) }}
  ingress.enabled needs ingress.hosts.
{{- end }}
{{- if and .Values.httpRoute.enabled (not .Values.httpRoute.parentRefs) }}
  httpRoute.enabled needs httpRoute.parentRefs.
{{- end }}
{{- if and .Values.service.loadBalancerSourceRanges (ne .Values.service.type "LoadBalancer") }}
  service.loadBalancerSourceRanges limits nothing unless service.type is LoadBalancer.
{{- end }}
{{- if and .Values.metrics.serviceMonitor.enabled (not .Values.metrics.enabled) }}
  metrics.serviceMonitor.enabled needs metrics.enabled.
{{- end }}
{{- end }}
