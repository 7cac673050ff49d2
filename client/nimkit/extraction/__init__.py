"""Values that a text really states, each with its place."""
