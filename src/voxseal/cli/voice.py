"""`voxseal compare` and `voxseal embed`: the voice engine alone, with no wallet or network."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from voxseal.cli.exit_status import ExitStatus, exit_with
from voxseal.cli.options import PATH, channel_option, options
from voxseal.cli.output import describe, json_option, show, tell, wants_json
from voxseal_errors import AudioError

if TYPE_CHECKING:
    from voxseal_biometrics.model import Model
    from voxseal_biometrics.training.stored import StoredSystem

model_options = options(
    click.option("--model", "name", help="A model's name or a pack's folder. [default: VOXSEAL_MODEL]"),
    click.option("--weights", type=PATH, help="A checkpoint file on disk. [default: VOXSEAL_WEIGHTS]"),
    click.option("--device", default="auto", show_default=True, help="auto, cpu, cuda or cuda:N."),
)


def open_model(name: str | None, weights: Path | None, device: str) -> "Model":
    """The model that the options or the settings name, or else the best available."""
    from voxseal_biometrics.model import best_available_model, load_model
    from voxseal_biometrics.settings import VoiceSettings

    settings = VoiceSettings()
    weights = weights or settings.weights
    if name := name or settings.model:
        return load_model(name, weights, device)
    model, warning = best_available_model(weights, device)
    if warning:
        tell(warning)
    return model


def open_model_or_system(name: str | None, weights: Path | None, device: str) -> "Model | StoredSystem":
    """A trained system that cannot be served can still compare recordings."""
    from voxseal_biometrics.pack import is_system
    from voxseal_biometrics.settings import VoiceSettings

    if (name := name or VoiceSettings().model) and is_system(name):
        from voxseal_biometrics.training.stored import load_system

        return load_system(name)
    return open_model(name, weights, device)


@click.command()
@click.argument("first", metavar="A", type=PATH)
@click.argument("second", metavar="B", type=PATH)
@model_options
@click.option("--channel-a", type=click.IntRange(min=1), help="A's channel, counting from 1.")
@click.option("--channel", type=click.IntRange(min=1), help="B's channel, counting from 1.")
@json_option
def compare(
    first: Path,
    second: Path,
    name: str | None,
    weights: Path | None,
    device: str,
    channel_a: int | None,
    channel: int | None,
) -> None:
    """Say whether two recordings are of one voice.

    A is taken as the enrollment and B as the attempt. Exits with 0 for a match and 1 for none.
    """
    model = open_model_or_system(name, weights, device)
    path = first
    try:
        template = model.template([first], channel=channel_a)
        path = second
        score = float(template @ model.embed(second, channel=channel))
    except AudioError as error:
        raise error.prefixed(str(path)) from None
    accepted = score >= model.threshold
    verdict = "Same voice" if accepted else "No match"
    show(
        {"accepted": accepted, "score": score, "threshold": model.threshold, "model": model.name},
        f"{verdict}: score {score:.3f}, threshold {model.threshold:.3f} ({model.name})",
    )
    if not accepted:
        exit_with(ExitStatus.REJECTED)


@click.command()
@click.argument("audio", nargs=-1, required=True, type=PATH)
@model_options
@channel_option
@json_option
def embed(
    audio: tuple[Path, ...], name: str | None, weights: Path | None, device: str, channel: int | None
) -> None:
    """Print each recording's probe vector, which is biometric data.

    A line holds a path, a tab and the numbers. An unusable recording does not stop the others; it is reported,
    and the exit status is then 2.
    """
    from tqdm import tqdm

    model = open_model(name, weights, device)
    probes = tqdm(
        model.embed_many(audio, channel=channel), total=len(audio), unit="file", delay=2, disable=None
    )
    rows: list[dict[str, object]] = []
    failed = False
    for path, probe in zip(map(click.format_filename, audio), probes, strict=True):
        if isinstance(probe, AudioError):
            failed = True
            tell(f"unusable input: {path}: {describe(probe)}")
            rows.append({"path": path, "error": "unusable input", "message": describe(probe)})
        elif wants_json():
            rows.append({"path": path, "vector": probe.tolist()})
        else:
            click.echo(f"{path}\t{' '.join(f'{value:.6f}' for value in probe)}")
    if wants_json():
        show({"model": model.name, "dimension": model.dimension, "embeddings": rows}, "")
    if failed:
        exit_with(ExitStatus.UNUSABLE_INPUT)
