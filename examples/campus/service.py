"""The assistant behind HTTP: `NIM_BASE_URL=... python service.py`.

    POST /conversations/{id}   {"message": "..."}   ->   the answer object

Whoever knows an id can go on with that conversation, so in your own service take it from the logged-in user.
"""

import logging
from pathlib import Path

import assistant
from aiohttp import web
from pydantic import BaseModel, Field, ValidationError

import nimkit


class Question(BaseModel):
    message: str = Field(pattern=r"\S", max_length=4000)


def service(client: nimkit.AsyncClient, store: Path) -> web.Application:
    async def chat(request: web.Request) -> web.Response:
        try:
            question = Question.model_validate_json(await request.read())
            async with assistant.start(client, store=store, id=request.match_info["id"]) as session:
                result = await session.chat(question.message)
        except ValidationError:
            return web.json_response({"error": 'send {"message": "..."}, of 4,000 characters at most'}, status=400)
        except nimkit.NimkitError as error:  # its text names your servers, so only the log gets it
            logging.warning("a turn failed: %s", error)
            return web.json_response({"error": type(error).__name__}, status=502)
        return web.json_response(text=result.value.model_dump_json())

    app = web.Application()
    app.router.add_post(r"/conversations/{id:[\w-]{1,64}}", chat)
    app.on_cleanup.append(lambda _: client.aclose())
    return app


if __name__ == "__main__":
    web.run_app(service(nimkit.AsyncClient(), Path("campus.db")), host="127.0.0.1", port=8080)
