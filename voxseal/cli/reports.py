"""Where a command's HTML report goes."""

import os
from itertools import count
from pathlib import Path

import click

from biometrics.errors import InputError
from voxseal.cli.options import PATH

report_option = click.option(
    "--report", type=PATH, help="The HTML report to write. [default: a new voxseal-report.html]"
)


def report_place(report: Path | None) -> Path:
    """Settle the report's place before the long run. Only an HTML file that the user names is replaced."""
    if report is None:
        names = (Path("voxseal-report.html" if n == 1 else f"voxseal-report-{n}.html") for n in count(1))
        report = next(name for name in names if not os.path.lexists(name))
    if report.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"the report is a web page; end its name with .html, not {report.name!r}")
    if report.is_dir() or not report.parent.is_dir() or not os.access(report.parent, os.W_OK):
        raise InputError(f"cannot write {report}; name another place with --report")
    return report


def write_report(report: Path, page: str) -> None:
    try:
        report.write_text(page, encoding="utf-8", errors="replace")
    except OSError as error:
        raise InputError(
            f"cannot write {report} ({error.strerror}); name another place with --report"
        ) from None
