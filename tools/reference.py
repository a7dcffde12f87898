"""Write docs/commands.md and docs/api.md from the code's own help and docstrings: `python -m tools.reference`."""

import ast
import inspect
import re
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import typer

import liveau
from liveau import estimators, records
from liveau.cli.commands import app
from liveau.engine.model import Model
from liveau.sources.cameras import Device

DOCS = Path(__file__).parents[1] / "docs"
NOTE = "<!-- Written by `python -m tools.reference`. Edit the help texts and docstrings, not this page. -->"

GUIDES = {
    "live": "live.md",
    "cameras": "live.md#sources",
    "annotate": "batch.md",
    "calibrate": "live.md#a-neutral-face",
    "train": "training.md",
    "evaluate": "training.md",
    "inspect": "estimators.md#liveau-inspect",
    "obs": "obs.md",
    "doctor": "troubleshooting.md",
}
API = {
    "Recordings": ["annotate", "events", "summary", "plot"],
    "Cameras and streams": ["Stream", "Sink", "list_cameras"],
    "Your own frames or landmarks": ["Analyzer", "draw_faces", "load_model"],
    "Results": ["Result", "LiveResult", "Face"],
    "Errors": ["LiveauError", "InputError", "OutputError", "ModelError"],
}
VALUES = {
    "stream": "Another name for [`Stream`](#liveaustream).",
    "SEEN_THRESHOLD": f"{liveau.SEEN_THRESHOLD}. A unit whose `seen` is below it counts as hidden.",
    "LANDMARKS_68": "The indices of the usual 68 facial landmarks among the 478 points.",
    "__version__": "The release, as text.",
}
# Types that users are handed and never make, with the members that are theirs to use. None stands for all.
RETURNED = {
    records.Estimate: None,
    records.Observation: ["track", "confidence", "box", "pose", "gaze", "points", "visible"],
    records.Box: None,
    records.Pose: None,
    records.Gaze: None,
    Model: ["units", "digest", "estimate"],
    Device: ["index", "name"],
}
TYPES = """| In a signature | Means |
|---|---|
| `FilePath` | A `str` or a `pathlib.Path` |
| `Image` | A NumPy array of bytes, (height, width, 3) in BGR order, as OpenCV gives it |
| `Method` | `"fused"`, `"cor"` or `"lt"` |
| `SourceName` | A camera's index or name, a URL, a file, or `None` for the first camera |
| `Floats`, `Floats32`, `Flags` | NumPy arrays of `float64`, `float32` and `bool` |"""


def pages() -> dict[Path, str]:
    """Each page's path, and the text that it should hold."""
    return {DOCS / "commands.md": _page(_commands()), DOCS / "api.md": _page(_api())}


def _page(paragraphs: Iterator[str]) -> str:
    return "\n\n".join([NOTE, *filter(None, paragraphs)]) + "\n"


def _table(titles: tuple[str, ...], rows: list[tuple[str, ...]]) -> str:
    lines = [" | ".join(cell.replace("|", r"\|") for cell in row) for row in (titles, *rows)]
    return "\n".join([f"| {lines[0]} |", "|---" * len(titles) + "|", *(f"| {line} |" for line in lines[1:])])


def _commands() -> Iterator[str]:
    commands = typer.main.get_command(app).commands
    yield "# Commands"
    yield (
        "`liveau COMMAND --help` prints the same, and `liveau --version` the release. The exit status is 0 for\n"
        "success, 1 for a failure, 2 for a wrong option, and 130 for work that Ctrl-C left unfinished."
    )
    summaries = {name: re.split(r"(?<=\.)\s", command.help)[0] for name, command in commands.items()}
    yield _table(("Command", "Does"), [(f"[`{name}`](#liveau-{name})", text) for name, text in summaries.items()])
    for name, command in commands.items():
        shown = [parameter for parameter in command.params if not parameter.hidden]
        arguments = [parameter for parameter in shown if parameter.param_type_name == "argument"]
        options = [parameter for parameter in shown if parameter not in arguments]
        usage = [own.metavar if own.required else f"[{own.metavar}]" for own in arguments]
        usage += [f"{own.opts[-1]} {own.metavar}" for own in options if own.required] + ["[OPTIONS]"] * bool(options)
        yield f"## liveau {name}"
        yield f"```text\n{' '.join(['liveau', name, *usage])}\n```"
        yield inspect.cleandoc(command.help) + (f" [Guide]({GUIDES[name]})" if name in GUIDES else "")
        if shown:
            rows = [_parameter_row(own, typer.Context(command)) for own in (*arguments, *options)]
            yield _table(("Argument", "Meaning", "Default"), rows)


def _parameter_row(parameter: Any, context: typer.Context) -> tuple[str, str, str]:
    meaning, _, default = (parameter.help or "").removesuffix("]").partition("[default: ")
    if parameter.param_type_name == "argument":
        written = parameter.metavar
    elif parameter.is_flag:
        written = parameter.opts[0]
    else:
        names, kind = re.fullmatch(r"(.*--\S+) [<\[]?(.*?)[>\]]?", parameter.get_help_record(context)[0]).groups()
        plain = "N" if kind.lower().startswith(("int", "float")) else "TEXT" if kind == "str" else kind.upper()
        written = f"{names} {kind if '|' in kind else parameter.metavar or plain}"
    if parameter.required:
        default = "required"
    elif parameter.default is not None and parameter.default is not False:
        default = f"`{parameter.default}`"
    if parameter.envvar:
        meaning = f"{meaning.strip()} Also read from `{parameter.envvar}`."
    return f"`{written}`", meaning.strip(), default


def _api() -> Iterator[str]:
    listed = {*VALUES, *(name for names in API.values() for name in names)}
    if differing := listed ^ set(liveau.__all__):
        raise LookupError(f"API in tools/reference.py and liveau.__all__ differ in {sorted(differing)}")
    yield "# Python reference"
    yield (
        "These names are the public API, with the functions on the pages for [COR](cor.md) and\n"
        "[Latent Trees](latent-trees.md). Anything else may change in any release. [Python](python.md) has examples."
    )
    yield TYPES
    for title, names in API.items():
        yield f"## {title}"
        for name in names:
            yield from _entry(f"liveau.{name}", getattr(liveau, name))
    yield "## Values"
    yield _table(("Name", "Is"), [(f"`liveau.{name}`", text) for name, text in VALUES.items()])
    yield "## Types that liveau returns"
    for kind, members in RETURNED.items():
        yield from _entry(kind.__name__, kind, members)
    yield "## Estimators"
    for name in estimators.__all__:
        yield from _entry(f"liveau.estimators.{name}", getattr(estimators, name))


def _entry(name: str, thing: Any, members: list[str] | None = None) -> Iterator[str]:
    yield f"### {name}"
    if inspect.isfunction(thing):
        yield _signature(name, thing)
    elif "__init__" in _definitions(thing):
        yield _signature(name, thing.__init__)
    yield _prose(thing)
    if inspect.isclass(thing):
        yield from _members(thing, members)


def _members(kind: type, wanted: list[str] | None) -> Iterator[str]:
    """A table of a class's fields and properties, and then its methods. Those of liveau's base classes count."""
    fields, methods = {}, {}
    for owner in (own for own in reversed(kind.__mro__) if own.__module__.startswith("liveau")):
        lines = inspect.getsource(owner).splitlines()
        for name, node in _definitions(owner).items():
            if name.startswith("_") or (wanted is not None and name not in wanted):
                continue
            if isinstance(node, ast.AnnAssign):
                fields[name] = ast.unparse(node.annotation), lines[node.lineno - 1].partition("  # ")[2]
            elif inspect.isfunction(member := getattr(owner, name)):
                methods[name] = member
            else:
                fields[name] = ast.unparse(node.returns), " ".join((ast.get_docstring(node) or "").split())
    rows = [(f"`{name}`", f"`{written}`", text[:1].upper() + text[1:]) for name, (written, text) in fields.items()]
    if rows and "Attributes\n" not in (kind.__doc__ or ""):  # unless the docstring lists them
        yield _table(("Attribute", "Type", "Meaning"), rows)
    for name, method in methods.items():
        yield _signature(f"{kind.__name__}.{name}", method)
        yield _prose(method)


def _source(thing: Any) -> Any:
    return ast.parse(textwrap.dedent(inspect.getsource(thing))).body[0]


def _definitions(kind: type) -> dict[str, Any]:
    nodes = [node for node in _source(kind).body if isinstance(node, ast.FunctionDef | ast.AnnAssign)]
    return {node.name if isinstance(node, ast.FunctionDef) else node.target.id: node for node in nodes}


def _signature(name: str, function: Any) -> str:
    """Types as the source spells them, which no release of Python changes, and defaults by their values."""
    node, parts = _source(function), []
    types = {own.arg: ast.unparse(own.annotation) for own in (*node.args.args, *node.args.kwonlyargs) if own.annotation}
    for parameter in inspect.signature(function).parameters.values():
        if parameter.kind is parameter.KEYWORD_ONLY and "*" not in parts:
            parts.append("*")
        if parameter.name != "self":
            default = "" if parameter.default is parameter.empty else f" = {parameter.default!r}"
            parts.append(f"{parameter.name}: {types[parameter.name]}{default}")
    returned = ast.unparse(node.returns).strip("'")
    ending = "" if returned == "None" else f" -> {returned}"
    inside = ", ".join(parts)
    if len(name + inside + ending) > 100:
        inside = "\n" + "".join(f"    {part},\n" for part in parts)
    return f"```text\n{name}({inside}){ending}\n```"


def _prose(thing: Any) -> str:
    """The docstring, with NumPy's sections as lists."""
    text = ast.get_docstring(_source(thing)) or ""
    text = re.sub(r"^(\w+)\n-{3,}\n", r"**\1**\n\n", text, flags=re.MULTILINE)
    return re.sub(r"^(.+) : (.+)\n    ", r"- `\1` (\2): ", text, flags=re.MULTILINE)


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8", newline="\n")
