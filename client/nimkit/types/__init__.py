"""The values that all layers pass around."""
