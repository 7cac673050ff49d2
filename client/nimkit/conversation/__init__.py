"""Conversations: tools, memory, and an answer that satisfies the contract at the end of every turn."""
