{{ include "nimkit.service" (list . "server" (include "nimkit.serviceName" .)) }}
