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
    | (?P<comments>{COMMENT})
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
_STANDS_FOR_DATA = re.compile(r"\.\.\.|…|\b(?:etc|and so on|omitted|truncated|more (?:items|entries))\b")


def fix(text: str) -> tuple[str, tuple[str, ...]]:
    """The text with every fix applied, and the names of those that changed it. It may still not be JSON."""
    names: dict[str, None] = {}

    def replace(token: re.Match[str]) -> str:
        name = token.lastgroup or ""
        fixed = _fixed(name, token[0])
        if fixed != token[0]:
            names[name] = None
        return fixed

    return _TOKEN.sub(replace, text), tuple(names)


def _fixed(name: str, token: str) -> str:
    match name:
        case "raw_newline" if not token.isprintable():
            return _respelt(token, _WHITE_SPACE)
        case "single_quotes" if len(token) > 1 and token.endswith("'"):
            return f'"{_respelt(token[1:-1], _REQUOTED)}"'
        case "curly_quotes":
            return f'"{_respelt(token[1:-1], _WHITE_SPACE)}"'
        case "comments" if not _STANDS_FOR_DATA.search(token):
            return re.sub(r"[^\n]", " ", token)  # what follows keeps its line and column
        case "trailing_comma":
            return " "
        case "python_literals":
            return _LITERALS[token]
        case "unquoted_keys":
            return f'"{token}"'
    return token


def _respelt(string: str, spellings: dict[str, str]) -> str:
    return _ESCAPE_OR_SPECIAL.sub(lambda found: spellings.get(found[0], found[0]), string)
