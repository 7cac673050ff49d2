# OpenShift assigns each namespace its own ids, and refuses a pod that brings others.
podSecurityContext:
  runAsUser: null
  runAsGroup: null
  fsGroup: null
networkPolicy:
  scrapeNamespaces: [openshift-user-workload-monitoring]
metrics:
  serviceMonitor:
    enabled: true
