"""A refused request, in each server's own shape."""

from http.client import responses
from typing import Any

from nimkit_mock.profiles import ErrorShape


class Rejection(Exception):
    def __init__(self, message: str, status: int = 400, retry_after: float | str | None = None) -> None:
        super().__init__(message)
        self.status = status
        self.headers = {} if retry_after is None else {"Retry-After": str(retry_after)}

    def body(self, shape: ErrorShape) -> dict[str, Any]:
        title = responses.get(self.status, "Error")
        message = str(self) or title
        kind = title.replace(" ", "").removesuffix("Error") + "Error"
        details = {"message": message, "type": kind, "param": None, "code": self.status}
        match shape:
            case "flat":
                return {"object": "error", **details}
            case "nested":
                return {"error": details}
            case "nested_text_code":
                kind = "invalid_request_error" if self.status < 500 else "server_error"
                return {"error": details | {"type": kind, "code": str(self.status)}}
            case "bare":
                return {"message": message, "type": title, "code": self.status}
            case "problem":
                if message == title:
                    return {"status": self.status, "title": title}
                return {"status": self.status, "title": title, "detail": message}


class BadGrammar(Rejection):
    """The engine refused it, not the HTTP layer: by then a stream may have begun."""
