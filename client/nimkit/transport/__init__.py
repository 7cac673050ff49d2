"""Connections, and the two drivers that perform the steps of a flow: the only code that waits.

driver, async_driver  run a flow, or a batch as its `schedule` says
channels              one response at a time for one call, within `limits`
http                  pools of connections, through the environment's `proxy`
connection, session   what those pools hold: httpcore's connections for threads, aiohttp's for event loops
endpoint              a server's address and credentials
secrets               which of those are secret
redaction, tokens     strike them from a body as it arrives
watchdog, threads     hold blocking work to a deadline
"""
