"""Rules that every message and progress bar in the source follows, wherever it is written."""

import ast
import re

import click

from testkit.environment import ROOT
from voxseal import AudioError
from voxseal.cli.main import main
from voxseal.cli.output import describe

SOURCE = [ROOT / folder for folder in ("src", "biometrics", "node", "watermark")]
COMMAND_LINE = ROOT / "src" / "voxseal" / "cli"


def flags_of(command):
    own = {flag for option in command.params for flag in (*option.opts, *option.secondary_opts)}
    below = command.commands.values() if isinstance(command, click.Group) else []
    return {flag for flag in own if flag.startswith("--")}.union(*map(flags_of, below))


FLAGS = flags_of(main)


def flags_in(text):
    return FLAGS & set(re.findall(r"(?<![\w-])--[\w-]+", text))


def files(*patterns):
    return sorted(file for folder in SOURCE for pattern in patterns for file in folder.rglob(pattern))


def strings_outside_hints(node):
    """A hint is a `hint=` argument, or whatever is assigned to a name that ends in "hint"."""
    match node:
        case ast.keyword(arg="hint"):
            return
        case ast.Assign(targets=[ast.Name(id=name) | ast.Attribute(attr=name)]) if name.lower().endswith(
            "hint"
        ):
            return
        case ast.Constant(value=str()):
            yield node
    for child in ast.iter_child_nodes(node):
        yield from strings_outside_hints(child)


def test_only_the_command_line_and_hints_name_a_flag():
    found = [
        f"{file.relative_to(ROOT)}:{string.lineno} {flag}"
        for file in files("*.py")
        if COMMAND_LINE not in file.parents
        for string in strings_outside_hints(ast.parse(file.read_bytes()))
        for flag in flags_in(string.value)
    ]
    assert found == []


def test_no_page_or_script_names_a_flag():
    pages = [*files("*.html", "*.js"), *(ROOT / "client").glob("*.ts")]
    found = [
        f"{file.relative_to(ROOT)} {flag}"
        for file in pages
        for flag in flags_in(
            re.sub(r"<style>.*?</style>", "", file.read_text(encoding="utf-8"), flags=re.DOTALL)
        )
    ]
    assert pages and found == []


def test_a_hint_reaches_the_command_line_and_stays_out_of_the_message():
    error = AudioError("choose a channel", hint="use --channel").prefixed("recording 2")
    assert (type(error), str(error)) == (AudioError, "recording 2: choose a channel")
    assert describe(error) == "recording 2: choose a channel; use --channel"


def test_every_progress_bar_appears_only_at_a_terminal():
    """With `disable=None`, tqdm draws only on a terminal. Training decides once for its bars, and tests that."""
    bars = {
        f"{file.relative_to(ROOT)}:{call.lineno}": {k.arg: ast.unparse(k.value) for k in call.keywords}
        for file in files("*.py")
        if "training" not in file.relative_to(ROOT).parts
        for call in ast.walk(ast.parse(file.read_bytes()))
        if isinstance(call, ast.Call) and ast.unparse(call.func) in ("tqdm", "trange")
    }
    allowed = re.compile(r"None|None if .+ else True|True if .+ else None")
    assert (
        bars
        and [at for at, options in bars.items() if not allowed.fullmatch(options.get("disable", ""))] == []
    )
