"""The CSV file that a bulk enrollment reads, and the one that it reports failures in."""

import csv
import io
import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from voxseal_biometrics.evaluation import tables
from voxseal_errors import InputError
from voxseal_node.protocol.names import composed
from voxseal_node.storage import files

_ID_COLUMNS = ("customerid", "customerspeakerid", "customer", "speaker")
_YES = ("yes", "y", "true", "1")
_ROUNDED = re.compile(r"\d([.,]\d+)?E\+\d+")
_FORMULA = re.compile(r"(^|[,;\t\r\n])(?=[\s\"]*[-=+@])")
"""Also after a separator, since a spreadsheet in another locale splits cells there."""


class Line(NamedTuple):
    number: int
    customer: str
    path: str
    consent: str
    consent_record: str


class Entry(NamedTuple):
    """One customer's lines."""

    customer: str
    lines: list[Line]
    folder: Path

    @property
    def recordings(self) -> list[Path]:
        return [self.folder / line.path.replace("\\", "/") for line in self.lines]

    @property
    def consent_record(self) -> str | None:
        return next(filter(None, (line.consent_record for line in self.lines)), None)

    def require_usable(self) -> None:
        """One line without consent refuses the whole customer, since it may be their latest answer."""
        if not self.customer:
            raise InputError("there is no customer id; fill it in on every line")
        if _ROUNDED.fullmatch(self.customer):
            raise InputError(
                "a spreadsheet has rounded this id; format the column as text, and export it again"
            )
        for line in self.lines:
            if tables.label(line.consent) not in _YES:
                raise InputError(f'line {line.number} records no consent; it must say "yes", once they agree')
            if "\N{REPLACEMENT CHARACTER}" in line.customer + line.path + line.consent_record:
                raise InputError(f"line {line.number} is in an unknown encoding; save the sheet as CSV UTF-8")
            if not line.path:
                raise InputError(f"line {line.number} names no recording; fill in its path")


def read_sheet(path: Path) -> list[Entry]:
    customers = defaultdict(list)
    # What is not Unicode is marked, for `require_usable` to refuse: an escaped id would be nobody's.
    text = tables.read_text(path, errors="replace")
    for number, row in tables.rows(text, path, ("path", "consent")):
        if not (columns := [name for name in _ID_COLUMNS if name in row]):
            raise InputError(f"{path} has no column called customer; add one")
        line = Line(number, row[columns[0]], row["path"], row["consent"], row.get("consentrecord", ""))
        customers[composed(line.customer)].append(line)
    if not customers:
        raise InputError(f"{path} lists no recordings; add a line for each, below the header")
    return [Entry(lines[0].customer, lines, path.parent) for lines in customers.values()]


def write_failures(path: Path, failures: Iterable[tuple[Entry, str]]) -> None:
    rows = sorted((line, problem) for entry, problem in failures for line in entry.lines)
    writer = csv.writer(text := io.StringIO())
    writer.writerow(["line", "customer", "path", "problem"])
    for line, problem in rows:
        writer.writerow(
            [line.number, *(_FORMULA.sub(r"\1'", cell) for cell in (line.customer, line.path, problem))]
        )
    with files.replacing(path) as file:
        file.write(text.getvalue().encode("utf-8-sig", "replace"))
