"""OpenAI-compatible HTTP: spellings, requests, events, error shapes and retries."""
