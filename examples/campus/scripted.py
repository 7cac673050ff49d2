"""A stand-in for the model, so that the example runs offline. Run this file to serve it."""

import json
import re
from typing import Any

from nimkit_mock import Mock, Reply, ToolCall

TOPICS = re.compile(r"library|gym|canteen|chess|choir|printing|parking", re.I)


def model(body: dict[str, Any]) -> Any:
    """Like a model, it knows only what the request holds: the question, the tools' results and earlier turns."""
    messages = body["messages"]
    asked = max(index for index, message in enumerate(messages) if message["role"] == "user")
    question = messages[asked]["content"]
    results = [json.loads(message["content"]) for message in messages[asked:] if message["role"] == "tool"]

    if topics := TOPICS.findall(question):
        if not results:
            return Reply(tool_calls=[ToolCall("search", {"query": topic}) for topic in topics])
        entries = [entry for result in results for entry in result]
        if not entries:
            return unanswered("not_found", "The handbook has nothing on that.", topics)
        return {
            "status": "answered",
            "answer": " ".join(f"{entry['name']}: {entry['text']}" for entry in entries),
            "category": entries[0]["category"],
            "items": [entry["name"] for entry in entries],
            "missing": [],
            "sources": [entry["id"] for entry in entries],
        }

    earlier = messages[asked - 1]
    if earlier["role"] == "assistant" and (day := re.search(r"every (\w+day)", earlier["content"])):
        if not results:
            return Reply(tool_calls=[ToolCall("next_date", {"weekday": day[1]})])
        return {**json.loads(earlier["content"]), "answer": f"The next meeting is on {results[0]}."}
    return unanswered("needs_clarification", "Which place, club or service do you mean?", ["the subject"])


def unanswered(status: str, answer: str, missing: list[str]) -> dict[str, Any]:
    return {"status": status, "answer": answer, "category": "other", "items": [], "missing": missing, "sources": []}


if __name__ == "__main__":
    mock = Mock()
    mock.respond(model)
    mock.run("127.0.0.1", [8000], print)
