"""Follows a page of docs/guides, one code block at a time and exactly as it is written."""

import os
import re
import shlex
import sys
from contextlib import closing, contextmanager
from itertools import count
from pathlib import Path

from testkit.environment import ROOT
from testkit.processes import Family, eventually

_PARTS = re.compile(r"^```(?P<language>\w*)\n(?P<code>.*?)^```$|^## (?P<heading>[^\n]*)", re.M | re.S)


def blocks_in(page):
    heading = None
    for part in _PARTS.finditer(page.read_text()):
        if part["heading"]:
            heading = part["heading"]
        else:
            yield heading, part["language"], part["code"]


class Reader:
    """Has one Bash, in which any command that fails ends the test, and one Python namespace."""

    def __init__(self, page, bash, keyboard):
        self.unread, self.names = list(blocks_in(page)), {}
        self._bash, self._keyboard, self._numbers = bash, keyboard, count(1)

    def run(self, heading):
        """The next block, which must stand under this heading. Returns what a shell block prints."""
        under, language, code = self.unread.pop(0)
        assert (under, language in ("sh", "python")) == (heading, True)
        return self.type(code) if language == "sh" else exec(compile(code, heading, "exec"), self.names)

    def type(self, code):
        out = self._bash.log.with_name(f"{next(self._numbers)}.out")
        done = out.with_suffix(".done")
        print(f"{{\n{code}\n}} > {shlex.quote(str(out))}; : > {shlex.quote(str(done))}", file=self._keyboard)
        eventually(lambda: done.exists() or not self._bash.running, seconds=900)
        assert done.exists(), f"{code}\n{out.read_text()}\n{self._bash.log.read_text()[-3000:]}"
        return out.read_text()

    def variable(self, name):
        return self.type(f'printf %s "${name}"')


@contextmanager
def following(guide, *programs, **variables):
    """In the working folder, with `programs` on the PATH and logs beside it. No block may be left out."""
    folders = [Path(sys.executable).parent, *(program.parent for program in programs), os.environ["PATH"]]
    reading, writing = os.pipe()
    with closing(Family(Path.cwd().with_name("logs"))) as family, os.fdopen(writing, "w", 1) as keyboard:
        command = ["bash", "-euo", "pipefail", f"/dev/fd/{reading}"]
        variables["PATH"] = os.pathsep.join(map(str, folders))
        bash = family.program("bash", command, env=variables, pass_fds=[reading]).start(wait=False)
        os.close(reading)
        yield (reader := Reader(ROOT / "docs" / "guides" / f"{guide}.md", bash, keyboard))
        assert not reader.unread
