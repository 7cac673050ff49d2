# Keys that values files for NVIDIA's nim-llm chart carry and this chart does not read, with the way
# forward. The values schema lets them pass so that the render can stop with this advice.
probes: use startupProbe, readinessProbe and livenessProbe
securityContext: use podSecurityContext or containerSecurityContext
healthPort: health is served on model.openaiPort
initContainers.ngcInit: use prewarm.enabled, or initContainers.extraInit
model.legacyCompat: images before NIM 1.0 are not supported
model.numGpus: use model.tensorParallelSize, or resources.limits
model.subPath: the whole volume is mounted at model.nimCache
model.modelStorePath: use model.modelPath
model.openai_port: use model.openaiPort
model.nemo_port: NIM has one port, model.openaiPort
multiNode.mpiJob: several nodes run on Ray and LeaderWorkerSet, with multiNode.enabled
multiNode.optimized: choose a profile with model.profile
service.port: use service.openaiPort
service.openai_port: use service.openaiPort
service.http_port: use service.openaiPort
service.grpc_port: NIM has one port, service.openaiPort
service.metrics_port: metrics are served on service.openaiPort
service.nemo_port: NIM has one port, service.openaiPort
