import json
import os
import subprocess
import sys

import pytest

RULES = """
LIMIT = 5
UNUSED = 1
LATE = 3

def tidy(text):
    return text.strip()
"""

MODELS = '''
import functools, logging, os, re, threading
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from enum import Enum
from pathlib import Path
from typing import Annotated, ClassVar
from pydantic import *
import rules

BANNED = {"TBD", "n/a", "none", "unknown"}
CODE = re.compile("[A-Z]+")
RATES = {"EUR": Decimal("1.1")}
CODES = Path(__file__).with_name("codes.txt")
log, lock = logging.getLogger(__name__), threading.Lock()

def at_most(most):
    return AfterValidator(lambda value: min(value, most))

@functools.cache
def cached(text):
    return text.lower()

def scaled(value, factor, offset=10):
    return value * factor + offset

class Masker:
    def __init__(self, shown):
        self.shown = shown

    def __call__(self, text):
        return text[-self.shown :]

class Unit(Enum):
    KG = "kg"

    def grams(self):
        return 1000

@dataclass
class Part:
    size: int

    def __post_init__(self):
        self.size += 7

class Base(BaseModel):
    model_config = ConfigDict(str_to_lower=False)

    def model_post_init(self, context):
        assert self.name != "nobody"

class Order(Base):
    LONGEST: ClassVar[int] = 40
    name: str
    card: Annotated[str, AfterValidator(Masker(4))]
    count: Annotated[int, at_most(99), BeforeValidator(functools.partial(scaled, factor=2))]
    unit: Unit
    part: Part
    tags: list[str] = Field(default_factory=lambda: ["new"])
    day: Annotated[date, PlainSerializer(lambda day: day.strftime("%d.%m"))]
    parent: "Order | None" = None

    @field_validator("name")
    @classmethod
    def known(cls, name):
        """Says why."""
        from rules import LATE

        with lock:
            log.info("checking")
        assert name not in BANNED and CODE.match(name) and name in {"x", "y", "z"}  # a comment
        assert rules.LIMIT < len(name) + LATE < cls.LONGEST and name in CODES.read_text()
        return rules.tidy(cached(name)) + os.environ.get("ORDER_SUFFIX", "")

    @model_validator(mode="after")
    def priced(self):
        assert self.price() > 0
        return self

    def price(self):
        return RATES["EUR"] * self.unit.grams()

    def unrelated(self):
        return "never called"

    @field_serializer("name")
    def shout(self, name):
        return name.upper()
'''

CHANGES = [
    ('"TBD"', '"TODO"'),
    ("[A-Z]+", "[A-Y]+"),
    ('"1.1"', '"1.2"'),
    ("at_most(99)", "at_most(98)"),
    ("min(value", "max(value"),
    ("text.lower()", "text.title()"),
    ("factor=2", "factor=3"),
    ("offset=10", "offset=11"),
    ("Masker(4)", "Masker(2)"),
    ("-self.shown :", ": self.shown"),
    ("return 1000", "return 100"),
    ("+= 7", "+= 8"),
    ("str_to_lower=False", "str_to_lower=True"),
    ('"nobody"', '"no one"'),
    ("= 40", "= 41"),
    ('["new"]', '["old"]'),
    ("%d.%m", "%m.%d"),
    ("> 0", ">= 0"),
    ('@field_validator("name")', '@field_validator("card")'),
    ('@field_validator("name")', '@field_validator("name", mode="before")'),
    ("name.upper()", "name.lower()"),
    ("LIMIT = 5", "LIMIT = 6"),
    ("LATE = 3", "LATE = 4"),
    ("text.strip()", "text.lstrip()"),
    ("AAA", "BBB"),
]
NO_CHANGES = [
    ("# a comment", "# another"),
    ("Says why.", "Says more."),
    ("import rules\n", "import rules\n\n\n# moved down\nOTHER = 1\n"),
    ("return name.upper()", "return (\n            name\n            .upper()\n        )"),
    ("never called", "still not called"),
    ("UNUSED = 1", "UNUSED = 2"),
]

# Each folder in turn, in one process: starting one for each would take too long.
PROGRAM = """
import json, sys
from nimkit_jobs.code_digest import code_digest
from nimkit_jobs.user_code import load_object

digests = []
for folder in sys.argv[1:]:
    sys.modules.pop("rules", None)
    digests.append(code_digest(load_object(f"{folder}/models.py:Order")))
print(json.dumps(digests))
"""


@pytest.fixture
def digests(tmp_path_factory):
    def digests(edits, **environment):
        folders = []
        for old, new in edits:
            files = {"models.py": MODELS, "rules.py": RULES, "codes.txt": "AAA"}
            assert any(old in text for text in files.values())
            folders.append(folder := tmp_path_factory.mktemp("code"))
            for name, text in files.items():
                (folder / name).write_text(text.replace(old, new))
        done = subprocess.run(
            [sys.executable, "-c", PROGRAM, *folders], env=os.environ | environment, stdout=subprocess.PIPE, check=True
        )
        return json.loads(done.stdout)

    return digests


def test_every_change_to_what_a_type_does_changes_its_digest(digests):
    original, *changed = digests([("", ""), *CHANGES])
    assert [edit for edit, digest in zip(CHANGES, changed, strict=True) if digest == original] == []
    assert digests([("", "")], ORDER_SUFFIX="!") != [original]


def test_processes_folders_comments_and_layout_do_not(digests):
    (original,) = digests([("", "")], PYTHONHASHSEED="1")
    others = digests(NO_CHANGES, PYTHONHASHSEED="2")
    assert [edit for edit, digest in zip(NO_CHANGES, others, strict=True) if digest != original] == []


def test_an_installed_library_counts_by_its_version(tmp_path):
    installed = tmp_path / "site-packages"
    (installed / "masks-1.dist-info").mkdir(parents=True)
    (installed / "masks-1.dist-info/top_level.txt").write_text("masks")
    (installed / "masks.py").write_text("def mask(text): return text[-4:]")
    (tmp_path / "models.py").write_text(
        "import masks, pydantic, typing\nOrder = typing.Annotated[str, pydantic.AfterValidator(masks.mask)]"
    )

    def digest(version):
        (installed / "masks-1.dist-info/METADATA").write_text(f"Name: masks\nVersion: {version}\n")
        environment = os.environ | {"PYTHONPATH": str(installed)}
        return subprocess.check_output([sys.executable, "-c", PROGRAM, tmp_path], env=environment)

    assert digest("1") == digest("1") != digest("2")
