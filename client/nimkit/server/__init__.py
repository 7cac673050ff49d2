"""What a server is and does: its model, its readiness, and the constraints that it really enforces."""
