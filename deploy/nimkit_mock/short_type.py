"""Reads the short type that a prompt shows in place of JSON Schema, such as `{"size"?:"S"|"L","tags":string[]}`.

The type has rules that the request's constraint leaves out, and a model would follow those too.
"""

import json
import re
from contextlib import suppress
from typing import Any

Schema = dict[str, Any]

INTRODUCTION = "JSON of this type:\n"

_KINDS = ("string", "integer", "number", "boolean", "null")
_NAME = re.compile(r"[^\W\d][\w.-]*")
_RULE = re.compile(r" ([\w$-]+)=")
_COMMENT = re.compile(r" /\*(.*?)\*/")
_decode = json.JSONDecoder().raw_decode


def read_short_type(text: str) -> Schema | None:
    """The first line is the answer's type, and those after it define names. None if the first cannot be read."""
    first, *others = text.split("\n")
    root = _read_line(first)
    if root is None:
        root = _read_line(first.partition(" = ")[2])  # after a title
    if root is None:
        return None
    definitions = {}
    for line in others:
        name, _, written = line.partition(" = ")
        definition = _read_line(written)
        if definition is None:
            break
        definitions[name] = definition
    if definitions:
        root["$defs"] = definitions
    return root


def _read_line(line: str) -> Schema | None:
    with suppress(ValueError, RecursionError):
        reader = _Reader(line)
        schema = reader.whole_type()
        if reader.position == len(line):
            return schema
    return None


class _Reader:
    """Raises ValueError where the text is no type."""

    def __init__(self, text: str) -> None:
        self._text = text
        self.position = 0

    def whole_type(self) -> Schema:
        schema = self._with_rules(self._union())
        while self._take(" & "):
            schema = self._with_rules({"allOf": [schema, self._union()]})
        return schema

    def _with_rules(self, schema: Schema) -> Schema:
        while True:
            if comment := self._match(_COMMENT):
                schema["description"] = comment[1]
            elif rule := self._match(_RULE):
                schema[rule[1]] = self._json()
            else:
                return schema

    def _union(self) -> Schema:
        members = [self._list_or_term()]
        while self._take("|"):
            members.append(self._list_or_term())
        if len(members) == 1:
            return members[0]
        if all(member.keys() == {"const"} for member in members):
            return {"enum": [member["const"] for member in members]}
        return {"anyOf": members}

    def _list_or_term(self) -> Schema:
        schema = self._term()
        while self._take("[]"):
            schema = {"type": "array", "items": schema}
        return schema

    def _term(self) -> Schema:
        if self._take("("):
            schema = self.whole_type()
            self._expect(")")
            return schema
        if self._take("oneOf("):
            return {"oneOf": self._types_until(")")}
        if self._take("["):
            return {"type": "array", "prefixItems": self._types_until("]")}
        name = self._match(_NAME)
        if self._take("{"):  # a name before an object only says what it is
            return self._object()
        if name:
            return _named(name[0])
        return {"const": self._json()}

    def _types_until(self, closer: str) -> list[Schema]:
        types = []
        while not self._take(closer):
            types.append(self.whole_type())
            self._take(",")
        return types

    def _object(self) -> Schema:
        schema: Schema = {"type": "object", "properties": {}, "required": []}
        while not self._take("}"):
            if self._take("[key]:"):
                schema["additionalProperties"] = self.whole_type()
            else:
                name = str(self._json())
                if not self._take("?"):
                    schema["required"].append(name)
                self._expect(":")
                schema["properties"][name] = self.whole_type()
            self._take(",")
        if not schema["properties"]:
            schema.setdefault("additionalProperties", False)
        return schema

    def _json(self) -> Any:
        value, self.position = _decode(self._text, self.position)
        return value

    def _match(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        found = pattern.match(self._text, self.position)
        if found:
            self.position = found.end()
        return found

    def _take(self, word: str) -> bool:
        if not self._text.startswith(word, self.position):
            return False
        self.position += len(word)
        return True

    def _expect(self, word: str) -> None:
        if not self._take(word):
            raise ValueError(f"{word} was expected")


def _named(name: str) -> Schema:
    if name in _KINDS:
        return {"type": name}
    if name in ("true", "false"):
        return {"const": name == "true"}
    if name == "any":
        return {}
    if name == "never":
        return {"not": {}}
    return {"$ref": f"#/$defs/{name}"}
