"""What a conversation adds to a call: tools that run, and turns that are kept."""
