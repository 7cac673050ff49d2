"""Edits that turn almost-JSON into JSON and have exactly one reading. Nothing here adds or drops data."""

import re

# A string or comment that never ends takes the rest of the text, so that no search reads it twice.
DOUBLE_QUOTED = r'"(?>[^"\\]*(?:\\.[^"\\]*)*)(?:"|\\?\Z)'
SINGLE_QUOTED = r"'(?>[^'\\]*(?:\\.[^'\\]*)*)(?:'|\\?\Z)"
CURLY_QUOTED = r'“[^“”"]*+”'
COMMENT = r"(?>(?<!\w:)//[^\r\n]*|\#[ ][^\r\n]*|/\*.*?(?:\*/|\Z))"  # neither http://host nor #fff

_GAP = rf"(?>(?:\s+|{COMMENT})*)"
_TOKEN = re.compile(
    rf"""
      (?P<raw_newline>{DOUBLE_QUOTED})
    | (?P<single_quotes>{SINGLE_QUOTED})
    | (?P<curly_quotes>{CURLY_QUOTED})
    | (?P<comments>{COMMENT}(?:\s*+{COMMENT})*+)
    | [\[{{](?={_GAP},).*                       # a comma that follows nothing trails nothing
    | (?P<trailing_comma>,(?={_GAP}[\]}}]))
    | (?P<python_literals>(?:True|False|None)\b)
    | (?P<unquoted_keys>(?!\d)[\w$]++(?=\s*:))
    | [\w$]+
    """,
    re.VERBOSE | re.DOTALL,
)
_LITERALS = {"True": "true", "False": "false", "None": "null"}
_WHITE_SPACE = {"\n": "\\n", "\r": "\\r", "\t": "\\t"}
_REQUOTED = {"\\'": "'", '"': '\\"', **_WHITE_SPACE}
_ESCAPE_OR_SPECIAL = re.compile(r'\\.|["\n\r\t]', re.DOTALL)
_ELLIPSIS = re.compile(r"\.\.\.|…")
_NEXT = re.compile(rf"\s*+(?:(?P<key>(?:{DOUBLE_QUOTED}|{SINGLE_QUOTED}|{CURLY_QUOTED}|[\w$]++)\s*+:)|(?P<mark>.)|)")
_WIDEST_INDENT = 200


def fix(text: str) -> tuple[str, tuple[str, ...]]:
    """The text with every fix applied, and the names of those that changed it. It may still not be JSON."""
    names: dict[str, None] = {}

    def replace(token: re.Match[str]) -> str:
        name = token.lastgroup or ""
        if name == "comments" and _may_stand_for_data(token):
            return token[0]
        fixed = _fixed(name, token[0])
        if fixed != token[0]:
            names[name] = None
        return fixed

    return _TOKEN.sub(replace, text), tuple(names)


def _may_stand_for_data(comment: re.Match[str]) -> bool:
    """Whether a comment may say that items were left out. Its place tells that, in any language."""
    if _ELLIPSIS.search(comment[0]):
        return True
    text, start = comment.string, comment.start()
    following = _NEXT.match(text, comment.end())
    if not following or following["key"]:
        return False
    previous = text[max(start - _WIDEST_INDENT, 0) : start].rstrip(" \t")[-1:]
    if following["mark"] == "]" or previous == "\n":
        return True
    if following["mark"] == "}":
        return previous in (",", "{")
    return previous == "," and comment[0].startswith("/*")  # between two items of a list


def _fixed(name: str, token: str) -> str:
    match name:
        case "raw_newline" if not token.isprintable():
            return _escaped(token, _WHITE_SPACE)
        case "single_quotes" if len(token) > 1 and token.endswith("'"):
            return f'"{_escaped(token[1:-1], _REQUOTED)}"'
        case "curly_quotes":
            return f'"{_escaped(token[1:-1], _WHITE_SPACE)}"'
        case "comments":
            return re.sub(r"[^\n]", " ", token)  # what follows keeps its line and column
        case "trailing_comma":
            return " "
        case "python_literals":
            return _LITERALS[token]
        case "unquoted_keys":
            return f'"{token}"'
    return token


def _escaped(string: str, escapes: dict[str, str]) -> str:
    return _ESCAPE_OR_SPECIAL.sub(lambda found: escapes.get(found[0], found[0]), string)
