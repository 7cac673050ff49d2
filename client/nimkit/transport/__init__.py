"""Connections, and the two drivers that perform the steps of a flow: the only code that waits."""
