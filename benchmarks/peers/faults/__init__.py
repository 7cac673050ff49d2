"""What each client gives its caller when the server or the model misbehaves."""
