"""A hash of what a type does to an answer: its validators, serializers and settings, and all that they read.

It is the same in every process and folder, and after a change of comments, docstrings or layout.
The user's code counts by its syntax tree, and a library's by its name and version.
Data counts as pickle would store it.
"""

from __future__ import annotations

import ast
import copyreg
import linecache
import os
import re
import sys
from collections.abc import Iterator, Mapping
from contextlib import redirect_stdout, suppress
from enum import Enum
from functools import cache, cached_property, partialmethod
from hashlib import file_digest, sha256
from importlib import import_module, metadata
from pathlib import Path
from types import BuiltinFunctionType, CodeType, FunctionType, MappingProxyType, MethodType, ModuleType
from typing import Any, TypeAlias, get_args

from pydantic import TypeAdapter

_Definition: TypeAlias = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda

_ATOMS = (str, bytes, int, float, complex, bool, type(None))
_FRAMEWORK = {*sys.stdlib_module_names, "pydantic", "pydantic_core", "annotated_types", "typing_extensions"}
_LIBRARY_FOLDERS = {"site-packages", "dist-packages"}
_PLACES = ("__file__", "__name__")  # where the code is, not what it does
_PICKLE_PROTOCOL = 2


def code_digest(spec: Any) -> str:
    if isinstance(spec, re.Pattern):  # a contract too, but not a type that Pydantic knows
        return _Digest(set()).of(spec)
    own_packages = {_package_of(part) for part in _parts_of(spec)} - _FRAMEWORK
    return _Digest(own_packages).of(TypeAdapter(spec))


class _Digest:
    def __init__(self, own_packages: set[str]) -> None:
        self._own_packages = own_packages
        """These are the user's code even where they are installed like a library."""
        self._hash = sha256()
        self._seen: dict[int, tuple[int, Any]] = {}
        self._references: dict[str, int] = {}
        self._names: set[str] = set()
        """Any of these may be read as an attribute, or from the environment."""
        self._unread: list[dict[str, Any]] = []
        """For each of the user's classes and modules, the attributes that nothing is known to read yet."""

    def of(self, root: Any) -> str:
        self._add(root)
        while attributes := list(self._newly_read()):
            self._add(attributes)
        if not self._names.isdisjoint({"environ", "getenv"}):
            self._add({name: os.environ[name] for name in sorted(self._names.intersection(os.environ))})
        return self._hash.hexdigest()[:32]

    def _add(self, root: Any) -> None:
        pending = [root]  # no recursion, since models nest deeply
        while pending:
            value = pending.pop()
            if type(value) in _ATOMS:
                self._write(value)
                if isinstance(value, str) and value.isidentifier():
                    self._names.add(value)
            elif id(value) in self._seen:
                self._write(("again", self._seen[id(value)][0]))
            else:
                if not isinstance(value, tuple | frozenset):  # whether equal ones are shared is up to Python
                    self._seen[id(value)] = len(self._seen), value
                parts = self._parts(value)
                self._write(("parts", len(parts)))
                pending += reversed(parts)

    def _write(self, atom: Any) -> None:
        self._hash.update(f"{atom!a}\n".encode())

    def _newly_read(self) -> Iterator[tuple[int, str, Any]]:
        for number, attributes in enumerate(self._unread):
            for name in sorted(self._names.intersection(attributes)):
                yield number, name, attributes.pop(name)

    def _parts(self, value: Any) -> list[Any]:
        """What the value stands for."""
        match value:
            case type():
                return self._class(value)
            case FunctionType():
                return self._function(value)
            case ModuleType():
                return self._module(value)
            case MethodType():
                return [value.__func__, value.__self__]
            case BuiltinFunctionType():
                return [value.__qualname__, value.__self__]
            case classmethod() | staticmethod():
                return [value.__func__]
            case property():
                return [value.fget]
            case cached_property():
                return [value.func]
            case partialmethod():
                return [value.func, value.args, value.keywords]
            case TypeAdapter():
                value.rebuild()
                return [value.core_schema]
            case Enum():
                return [type(value), value.name, vars(value).get("_value_")]
            case Path():
                return ["path", _content_of(value)]
            case set() | frozenset():
                return ["set", *sorted(value, key=repr)]
            case MappingProxyType():
                return [dict(value)]
        if type(value) is dict:
            return self._dict(value)
        if type(value) in (list, tuple):
            return [type(value).__name__, *value]
        if value is os.environ:
            return ["environ"]
        return _as_pickled(value)

    def _dict(self, value: dict[Any, Any]) -> list[Any]:
        is_core_schema = isinstance(value.get("type"), str)
        parts: list[Any] = ["dict"]
        for key, item in value.items():
            if is_core_schema and key == "metadata" and _is_pydantic_metadata(item):
                continue
            if is_core_schema and key in ("ref", "schema_ref") and _has_address(item):
                item = self._references.setdefault(item, len(self._references))
            parts += [key, item]
        return parts

    def _function(self, function: FunctionType) -> list[Any]:
        """A library's decorator holds the user's function in its closure."""
        closure = []
        for cell in function.__closure__ or ():
            with suppress(ValueError):  # the cell is empty
                closure.append(cell.cell_contents)
        if not self._is_own(function.__globals__):
            return [_library(function.__globals__.get("__name__")), function.__code__.co_qualname, closure]
        names = list(dict.fromkeys(_names_in(function.__code__)))
        self._names.update(names)
        read = {name: function.__globals__[name] for name in names if name in function.__globals__}
        for name in _PLACES:
            read.pop(name, None)
        definitions = _definitions_of(function.__code__)
        code = [_text_of(definition) for definition in definitions] or _bytecode_of(function.__code__)
        imported = [module for definition in definitions for module in _imports_in(definition, function)]
        self._unread.append(dict(vars(function)))
        return [code, function.__defaults__, function.__kwdefaults__, closure, read, imported]

    def _class(self, cls: type) -> list[Any]:
        module = sys.modules.get(cls.__module__)
        if module is None or not self._is_own(vars(module)):
            return [_library(cls.__module__), cls.__qualname__]
        attributes = dict(vars(cls))
        self._unread.append({name: item for name, item in attributes.items() if not name.startswith("__")})
        # Python and Pydantic call these by themselves, so no code names them.
        hooks = {name: item for name, item in attributes.items() if name.startswith("_") and _is_method(item)}
        private = attributes.get("__private_attributes__")
        members = list(cls) if issubclass(cls, Enum) else None
        core_schema = attributes.get("__pydantic_core_schema__")
        if not isinstance(core_schema, dict):  # not built yet
            core_schema = None
        return [cls.__qualname__, cls.__bases__, hooks, private, members, core_schema]

    def _module(self, module: ModuleType) -> list[Any]:
        if not self._is_own(vars(module)):
            return _library(module.__name__)
        self._unread.append({name: item for name, item in vars(module).items() if not name.startswith("__")})
        return ["module"]

    def _is_own(self, namespace: dict[str, Any]) -> bool:
        """Whether the module with these globals is the user's."""
        package = str(namespace.get("__name__")).partition(".")[0]
        if package in self._own_packages:
            return True
        if package in _FRAMEWORK:
            return False
        return _LIBRARY_FOLDERS.isdisjoint(Path(str(namespace.get("__file__"))).parts)


def _library(module: str | None) -> list[str]:
    """The module's name, and its package's version. An upgrade of Python or Pydantic alone should not redo a batch."""
    package = str(module).partition(".")[0]
    if package in _FRAMEWORK:
        return [str(module)]
    return [str(module), *map(metadata.version, _distributions().get(package, ()))]


@cache
def _distributions() -> Mapping[str, list[str]]:
    return metadata.packages_distributions()


def _parts_of(spec: Any) -> Iterator[Any]:
    yield spec
    for argument in get_args(spec):
        yield from _parts_of(argument)


def _package_of(value: Any) -> str:
    return str(getattr(value, "__module__", "builtins")).partition(".")[0]


def _is_method(value: Any) -> bool:
    return isinstance(value, FunctionType | classmethod | staticmethod)


def _is_pydantic_metadata(value: Any) -> bool:
    """It only serves the JSON Schema, which has a hash of its own."""
    return isinstance(value, dict) and all(str(key).startswith("pydantic") for key in value)


def _has_address(reference: Any) -> bool:
    """Pydantic names a definition `module.Class:address`."""
    return isinstance(reference, str) and reference.partition(":")[2][:8].isdigit()


def _content_of(path: Path) -> str:
    """A file counts by what it holds, wherever it lies."""
    if not path.is_file():
        return "" if path.is_absolute() and path.is_dir() else str(path)
    with suppress(OSError), path.open("rb") as file:
        return file_digest(file, "sha256").hexdigest()
    return path.name


def _as_pickled(value: Any) -> list[Any]:
    if wrapped := getattr(value, "__dict__", {}).get("__wrapped__"):  # as under functools.cache
        return [type(value), wrapped]
    try:
        reduced = copyreg.dispatch_table.get(type(value), _reduce)(value)
    except Exception:  # a lock, a connection and the like; any class may raise anything here
        return [type(value)]
    if isinstance(reduced, str):
        return [type(value), reduced]
    return [type(value), *(list(part) if isinstance(part, Iterator) else part for part in reduced)]


def _reduce(value: Any) -> Any:
    return value.__reduce_ex__(_PICKLE_PROTOCOL)


def _names_in(code: CodeType) -> Iterator[str]:
    """The globals and attributes that the code names, and the texts that `getattr` could take."""
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names_in(constant)
        elif isinstance(constant, str) and constant.isidentifier():
            yield constant


def _definitions_of(code: CodeType) -> list[_Definition]:
    """The source of the code: none if there is no file, and several where lambdas share a line."""
    source = "".join(linecache.getlines(code.co_filename))
    return _definitions_by_place(source).get((code.co_firstlineno, code.co_name), [])


@cache
def _definitions_by_place(source: str) -> dict[tuple[int, str], list[_Definition]]:
    found: dict[tuple[int, str], list[_Definition]] = {}
    try:
        tree = ast.parse(source)
    except SyntaxError:  # the code was compiled from a template or the like
        return found
    for node in ast.walk(tree):
        if isinstance(node, ast.Lambda):
            found.setdefault((node.lineno, "<lambda>"), []).append(node)
        elif isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            first_line = min(part.lineno for part in (node, *node.decorator_list))
            found[first_line, node.name] = [node]
    return found


def _text_of(definition: _Definition) -> str:
    """Its parameters and its body, in one standard layout."""
    parameters = [node.arg for node in ast.walk(definition.args) if isinstance(node, ast.arg)]
    if isinstance(definition, ast.Lambda):
        return f"{parameters} {ast.unparse(definition.body)}"
    body = definition.body
    if ast.get_docstring(definition) is not None:
        body = body[1:]
    return f"{parameters} {[ast.unparse(statement) for statement in body]}"


def _bytecode_of(code: CodeType) -> list[Any]:
    constants = [_bytecode_of(item) if isinstance(item, CodeType) else item for item in code.co_consts]
    return [code.co_code, code.co_names, constants]


def _imports_in(definition: _Definition, function: FunctionType) -> Iterator[ModuleType]:
    """The modules that a function imports only when it runs."""
    names = []
    for node in ast.walk(definition):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            parent = "." * node.level + (node.module or "")
            separator = "." if node.module else ""
            names += [parent, *(parent + separator + alias.name for alias in node.names)]
    for name in names:
        try:
            with redirect_stdout(sys.stderr):
                module = import_module(name, function.__globals__.get("__package__"))
        except Exception:  # not a module, or one that the function is ready to do without
            continue
        yield module
