"""The ways to put a server to work: under load, with new schemas, and with awkward ones."""
