"""The paths that a server answers on."""

CHAT = "/v1/chat/completions"
COMPLETIONS = "/v1/completions"
RESPONSES = "/v1/responses"
MESSAGES = "/v1/messages"
COUNT_TOKENS = "/v1/messages/count_tokens"
EMBEDDINGS = "/v1/embeddings"
RANKING = "/v1/ranking"
TOKENIZE = "/tokenize"
MODELS = "/v1/models"
MODEL = "/v1/models/{id}"
VERSION = "/v1/version"
METADATA = "/v1/metadata"
STATUS = "/v1/status/{id}"  # where NVIDIA's hosted API is polled after a 202
LIVE = "/v1/health/live"
READY = "/v1/health/ready"

HEALTH = (READY, "/health", MODELS)  # NIM's own, the engines', and one that all have
METRICS = ("/metrics", "/v1/metrics")
