"""The manual's links lead somewhere, and so does each page that the code names."""

import os
import re
from pathlib import Path

from testkit.environment import ROOT

_NOT_OURS = {"build", "dist", "node_modules", "out", "shared"}
_FENCED = re.compile(r"^ *```.*?^ *```$", re.M | re.S)
_LINK = re.compile(r"\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)")
_HEADING = re.compile(r"^#+ (.*)$", re.M)
_PAGE = re.compile(r"(?<![\w/])(?:\.\./)*(docs/[\w/-]+\.(?:md|json|png))\b")


def files(*suffixes):
    for folder, folders, names in os.walk(ROOT):
        folders[:] = [name for name in folders if name[0] != "." and name not in _NOT_OURS]
        yield from (Path(folder, name) for name in names if name.endswith(suffixes))


def prose(page):
    return _FENCED.sub("", page.read_text(encoding="utf-8"))


def anchors(page):
    return {
        re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in _HEADING.findall(prose(page))
    }


def links(page):
    return [
        ((page.parent / (path or page.name)).resolve(), anchor) for path, anchor in _LINK.findall(prose(page))
    ]


def test_every_relative_link_and_anchor_resolves():
    found = [(page, target, anchor) for page in files(".md") for target, anchor in links(page)]
    broken = [
        f"{page.name}: {target}#{anchor}"
        for page, target, anchor in found
        if not target.exists() or (anchor and anchor not in anchors(target))
    ]
    assert found and broken == []


def test_the_readme_links_to_every_page():
    linked = {target for target, _ in links(ROOT / "README.md")}
    assert [page.name for page in (ROOT / "docs").rglob("*.md") if page not in linked] == []


def test_every_page_that_the_code_names_exists():
    sources = files(".py", ".ts", ".js", ".mjs", ".sol", ".toml", ".html", "Makefile")
    named = [(file, page) for file in sources for page in _PAGE.findall(file.read_text(encoding="utf-8"))]
    assert named and [f"{file.name}: {page}" for file, page in named if not (ROOT / page).exists()] == []
