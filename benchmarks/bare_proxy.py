"""The least that a proxy on aiohttp can do: no key, no check, no log and no metrics. `gateway_cost.py` runs it."""

import argparse
from collections.abc import AsyncIterator

import aiohttp
import uvloop
from aiohttp import web

SESSION = web.AppKey("session", aiohttp.ClientSession)


def application(root: str) -> web.Application:
    async def connections(app: web.Application) -> AsyncIterator[None]:
        async with aiohttp.ClientSession(root, headers={"Content-Type": "application/json"}) as app[SESSION]:
            yield

    async def relay(request: web.Request) -> web.StreamResponse:
        async with request.app[SESSION].request(request.method, request.path, data=await request.read()) as reply:
            headers = {"Content-Type": reply.headers["Content-Type"]}
            if reply.content_length is not None:
                return web.Response(status=reply.status, headers=headers, body=await reply.read())
            response = web.StreamResponse(status=reply.status, headers=headers)
            await response.prepare(request)
            async for chunk in reply.content.iter_any():
                await response.write(chunk)
            return response

    app = web.Application()
    app.cleanup_ctx.append(connections)
    app.router.add_route("*", "/{path:.*}", relay)
    return app


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("root", help="the server's URL, without /v1")
    parser.add_argument("--host")
    parser.add_argument("--port", type=int)
    options = parser.parse_args()
    loop = uvloop.new_event_loop()
    web.run_app(application(options.root), host=options.host, port=options.port, access_log=None, loop=loop)
