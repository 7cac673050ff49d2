"""The objects that applications hold."""
