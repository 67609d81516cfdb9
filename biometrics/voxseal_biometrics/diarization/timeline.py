"""A diarization as a picture: time runs to the right, and each speaker has a row."""

import io
from collections.abc import Iterator
from html import escape
from typing import NamedTuple

from PIL import Image, ImageDraw, ImageFont

from voxseal_biometrics.diarization.result import Diarization

_WIDTH, _LEFT, _RIGHT, _TOP, _ROW, _BAR, _AXIS = 1200, 200, 70, 16, 34, 22, 36
_TEXT, _MAX_LETTERS, _MAX_TICKS = 13, 22, 12
_TICK_SECONDS = 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200
_INK, _GRID = "#222222", "#dddddd"
_COLOURS = "#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#555555"
_PNG_SCALE = 2


class _Box(NamedTuple):
    x: float
    y: float
    width: float
    height: float
    colour: str


class _Label(NamedTuple):
    x: float
    baseline: float
    text: str
    anchor: str


def svg(diarization: Diarization) -> bytes:
    size = f'width="{_WIDTH}" height="{_height(diarization)}"'
    shapes = (
        f'<rect x="{s.x:.2f}" y="{s.y}" width="{s.width:.2f}" height="{s.height}" fill="{s.colour}"/>'
        if isinstance(s, _Box)
        else f'<text x="{s.x:.2f}" y="{s.baseline}" text-anchor="{s.anchor}">{escape(s.text)}</text>'
        for s in _shapes(diarization)
    )
    style = f'font-family="sans-serif" font-size="{_TEXT}" fill="{_INK}"'
    head = f'<svg xmlns="http://www.w3.org/2000/svg" {size} {style}><title>Who spoke when</title>'
    return "\n".join([head, f'<rect {size} fill="white"/>', *shapes, "</svg>\n"]).encode()


def png(diarization: Diarization) -> bytes:
    scale = _PNG_SCALE
    image = Image.new("RGB", (scale * _WIDTH, scale * _height(diarization)), "white")
    draw, font = ImageDraw.Draw(image), ImageFont.load_default(scale * _TEXT)
    for s in _shapes(diarization):
        if isinstance(s, _Box):
            draw.rectangle([scale * edge for edge in (s.x, s.y, s.x + s.width, s.y + s.height)], s.colour)
        else:
            anchor = {"start": "ls", "middle": "ms", "end": "rs"}[s.anchor]
            draw.text((scale * s.x, scale * s.baseline), s.text, _INK, font, anchor)
    image.save(file := io.BytesIO(), "PNG")
    return file.getvalue()


def _height(diarization: Diarization) -> int:
    return _TOP + _ROW * max(1, len(diarization.speakers)) + _AXIS


def _shapes(diarization: Diarization) -> Iterator[_Box | _Label]:
    pixels, bottom = (_WIDTH - _LEFT - _RIGHT) / diarization.seconds, _height(diarization) - _AXIS
    step = next(step for step in _TICK_SECONDS if diarization.seconds <= step * _MAX_TICKS)
    for second in range(0, int(diarization.seconds) + 1, step):
        yield _Box(_LEFT + second * pixels, _TOP, 0.5, bottom - _TOP, _GRID)
        yield _Label(_LEFT + second * pixels, bottom + _AXIS / 2, _clock(second), "middle")
    rows = {speaker.name: row for row, speaker in enumerate(diarization.speakers)}
    for row, speaker in enumerate(diarization.speakers):
        baseline = _TOP + _ROW * (row + 0.5) + _TEXT // 3
        yield _Label(_LEFT - 10, baseline, _shortened(speaker.name), "end")
        yield _Label(_WIDTH - _RIGHT + 10, baseline, _clock(speaker.seconds), "start")
    if not rows:
        yield _Label(_LEFT - 10, _TOP + _ROW / 2, "no speech", "end")
    for turn in diarization.turns:
        row = rows[turn.speaker]
        top, width = _TOP + _ROW * row + (_ROW - _BAR) / 2, (turn.end - turn.start) * pixels
        yield _Box(_LEFT + turn.start * pixels, top, width, _BAR, _COLOURS[row % len(_COLOURS)])


def _shortened(name: str) -> str:
    """XML cannot hold control characters, even escaped."""
    name = "".join(letter if letter.isprintable() else " " for letter in name)
    return name if len(name) <= _MAX_LETTERS else name[: _MAX_LETTERS - 3] + "..."


def _clock(seconds: float) -> str:
    minutes, second = divmod(round(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{second:02}" if minutes >= 60 else f"{minutes}:{second:02}"
