"""`voxseal diarize`: who spoke when, with no wallet or network."""

import os
from pathlib import Path

import click

from voxseal.cli.options import PATH, channel_option
from voxseal.cli.output import json_option, show, tell, wants_json
from voxseal.cli.reports import require_writable, unwritable
from voxseal.cli.voice import model_options, open_model
from voxseal_errors import InputError


@click.command()
@click.argument("audio", type=PATH)
@click.option("--speakers", type=click.IntRange(min=1), help="How many people speak, if you know.")
@click.option(
    "--reference",
    type=(str, PATH),
    multiple=True,
    metavar="NAME AUDIO",
    help="A recording of one person, who then gets this name. Repeat it for more people or clips.",
)
@click.option("--timeline", type=PATH, help="Also draw a picture, in this .svg or .png file.")
@model_options
@channel_option
@json_option
def diarize(
    audio: Path,
    speakers: int | None,
    reference: tuple[tuple[str, Path], ...],
    timeline: Path | None,
    name: str | None,
    weights: Path | None,
    device: str,
    channel: int | None,
) -> None:
    """Say who spoke when, as RTTM.

    It runs on this machine and stores nothing. A recording may last 12 hours, and have a party on each channel.
    """
    from tqdm import tqdm

    from voxseal_biometrics.diarization import diarize as engine
    from voxseal_biometrics.diarization.timeline import png, svg

    draw = {".svg": svg, ".png": png}.get(timeline.suffix.lower()) if timeline else None
    if timeline and not draw:
        raise InputError(f"the timeline is a picture; end its name with .svg or .png, not {timeline.name!r}")
    if timeline:
        require_writable(timeline, "--timeline")
        # A recording's name plays no part in reading it, so one may end in .png.
        if os.path.realpath(timeline) in map(os.path.realpath, [audio, *(clip for _, clip in reference)]):
            raise InputError(f"{timeline} is one of the recordings; name another path with --timeline")
    references = {who: [clip for person, clip in reference if person == who] for who, _ in reference}
    model = open_model(name, weights, device)
    with tqdm(desc="Diarizing", unit="s", delay=2, disable=None) as bar:

        def progress(seconds: float, total: float | None) -> None:
            bar.total = total and round(total)
            bar.update(round(seconds) - bar.n)

        result = engine.diarize(
            audio, model, speakers=speakers, references=references, channel=channel, progress=progress
        )

    if wants_json():
        show({"model": model.name, **result.as_dict()}, "")
    else:
        click.echo(result.rttm(audio.stem).encode(), nl=False)
    if not result.speakers:
        tell("Found no speech.")
    elif speakers and len(result.speakers) < speakers:
        tell(f"Found only {len(result.speakers)} of the {speakers} speakers.")
    for who in sorted(references.keys() - {speaker.name for speaker in result.speakers}):
        tell(f"Nobody matched the reference for {who!r}.")
    if timeline and draw:
        try:
            timeline.write_bytes(draw(result))
        except OSError as error:
            raise unwritable(timeline, error, "--timeline") from None
