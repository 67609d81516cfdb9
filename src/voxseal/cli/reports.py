"""Writing a command's HTML report or picture, and finding out early if that will fail."""

import os
from contextlib import suppress
from functools import partial
from itertools import count
from pathlib import Path

import click

from voxseal.cli.options import PATH
from voxseal_errors import InputError

report_option = click.option(
    "--report", type=PATH, help="The HTML report to write. [default: a new voxseal-report.html]"
)


def report_path(report: Path | None) -> Path:
    """Choose the report's path before the long run. Only an HTML file that the user names is replaced."""
    if report is None:
        return _reserve_name()
    if report.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"the report is a web page; end its name with .html, not {report.name!r}")
    require_writable(report, "--report")
    return report


def require_writable(file: Path, option: str) -> None:
    if file.is_dir() or not file.parent.is_dir() or not os.access(file.parent, os.W_OK):
        raise InputError(f"cannot write {file}; name another path with {option}")


def write_report(report: Path, page: str) -> None:
    try:
        report.write_text(page, encoding="utf-8", errors="replace")
    except OSError as error:
        raise unwritable(report, error, "--report") from None


def unwritable(file: Path, error: OSError, option: str) -> InputError:
    return InputError(f"cannot write {file} ({error.strerror}); name another path with {option}")


def _reserve_name() -> Path:
    """The file is created at once, so that a run that starts meanwhile takes the next name."""
    for number in count(1):
        report = Path("voxseal-report.html" if number == 1 else f"voxseal-report-{number}.html")
        try:
            report.touch(exist_ok=False)
        except FileExistsError:
            continue
        except OSError as error:
            raise unwritable(report, error, "--report") from None
        break
    click.get_current_context().call_on_close(partial(_remove_if_empty, report.absolute()))
    return report


def _remove_if_empty(report: Path) -> None:
    with suppress(OSError):
        if not report.stat().st_size:
            report.unlink()
