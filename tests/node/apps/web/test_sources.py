"""Rules that the sources of the page and the JavaScript client follow. They need no browser."""

import re
from graphlib import TopologicalSorter

import pytest

from testkit.environment import ROOT

WEB = ROOT / "node" / "voxseal_node" / "apps" / "web"
PAGE = sorted(WEB.glob("static/*.js"))
CLIENT = sorted(ROOT.glob("client/**/*.ts"))


def imports_of(module):
    """The project's own modules that it imports or re-exports."""
    paths = re.findall(r'(?:from|import)[ (]"(\.[^"]+)"', module.read_text("utf-8"))
    return {(module.parent / path).resolve() for path in paths}


@pytest.mark.parametrize("modules", [PAGE, CLIENT], ids=["page", "client"])
def test_the_import_graph_has_no_cycle(modules):
    graph = {module: imports_of(module) for module in modules}
    assert any(graph.values())
    assert all(module.exists() for module in TopologicalSorter(graph).static_order())


def test_the_routes_are_exactly_the_screens_that_something_navigates_to():
    source = "".join(module.read_text("utf-8") for module in PAGE)
    (table,) = re.findall(r"defineRoutes\(\{(.*?)\}\)", source, re.DOTALL)
    routes = {entry.partition(":")[0].strip() for entry in table.split(",")} - {""}
    calls = re.findall(r"\b(?:links?|navigate)\(([^)]*)\)", source)
    assert {name for call in calls for name in re.findall(r'"(\w+)"', call)} == routes


def test_every_error_that_the_page_words_is_one_that_it_would_show():
    assert [module.name for module in PAGE if "new Error(" in module.read_text("utf-8")] == []


def test_nothing_that_the_page_can_show_names_a_command_or_a_flag():
    shown = [*PAGE, *WEB.glob("**/*.html"), WEB / "static" / "client" / "voxseal.js"]
    command_line = re.compile(r"(?:[ `“]|<code>)(?:voxseal [a-z]+|--[a-z]{3,})")
    assert [
        (file.name, found) for file in shown for found in command_line.findall(file.read_text("utf-8"))
    ] == []
