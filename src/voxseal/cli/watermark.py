"""`voxseal watermark`: mark a model, prove that a suspect came from it, and trace a copy."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from voxseal.cli.exit_status import ExitStatus, exit_with
from voxseal.cli.options import PATH, load_settings, network_option, options, split_option
from voxseal.cli.output import json_option, show, tell
from voxseal.cli.reports import report_option, report_path, write_report
from voxseal.cli.user_code import build_module, find_suspect

if TYPE_CHECKING:
    from voxseal_watermark.suspects import OutputKind, Suspect
    from voxseal_watermark.verification import Verdict

_suspect_options = options(
    click.argument("suspect"),
    click.option("--carriers", type=PATH, required=True, help="Your own speech, laid out as for `evaluate`."),
    split_option,
    click.option(
        "--answers",
        type=click.Choice(["embeddings", "scores", "labels", "fixed-labels"]),
        default="embeddings",
        show_default=True,
        help="What the suspect returns.",
    ),
    click.option("--callable", "is_callable", is_flag=True, help="SUSPECT is MODULE:FUNCTION, and is run."),
    click.option("--queries", default=500, show_default=True, help="The most queries to send."),
    report_option,
    json_option,
)


@click.group()
def watermark() -> None:
    """Watermark a model, prove ownership, and trace a copy."""


@watermark.command()
@click.argument("workspace", type=PATH)
@json_option
def keygen(workspace: Path) -> None:
    """Make a private folder, WORKSPACE, with a new key in it."""
    from voxseal_watermark.workspace import keygen as make_workspace

    make_workspace(workspace)
    show({"workspace": str(workspace)}, f"Made {workspace}. Keep it secret, and back it up after `embed`.")


@watermark.command()
@click.argument("workspace", type=PATH)
@click.argument("model")
@click.argument("data", type=PATH)
@split_option
@click.option("--name", help="The marked model's. [default: MODEL's, and -marked]")
@click.option("--sets", type=int, help="Sets of triggers. A test discloses one. [default: 2]")
@click.option("--fidelity", type=float, help="The mean cosine to keep. [default: 0.993; ge2e: 0.98]")
@click.option("--quick", is_flag=True, help="To rehearse: one set, little speech, and a fidelity of 0.95.")
@click.option("--module", metavar="MODULE:FUNCTION", help="For an imported model, what it was imported from.")
@click.option("--device", default="auto", show_default=True, help="auto, cpu, cuda or cuda:N.")
@network_option
@json_option
def embed(
    workspace: Path,
    model: str,
    data: Path,
    split: str | None,
    sets: int | None,
    fidelity: float | None,
    quick: bool,
    module: str | None,
    **options: Any,
) -> None:
    """Mark MODEL, a name or a pack, with the help of the speech in DATA.

    It commits on chain with the key in VOXSEAL_LICENSOR_KEY. If interrupted, run it again.
    """
    from voxseal import watermark
    from voxseal_biometrics.evaluation.datasets import read_dataset
    from voxseal_biometrics.settings import VoiceSettings
    from voxseal_watermark.embedding import require_torch

    require_torch()
    if not load_settings(options["network"]).network:
        tell(
            "Committing on the embedded network. To prove ownership to others, use --network with a public chain."
        )
    chosen: dict[str, Any] = {"sets": sets, "fidelity": fidelity}
    effort = watermark.QUICK if quick else watermark.Effort()
    mark = watermark.embed(
        workspace,
        model,
        read_dataset(data, split=split),
        weights=VoiceSettings().weights,
        module=build_module(module) if module else None,
        effort=replace(effort, **{name: value for name, value in chosen.items() if value is not None}),
        **options,
    )
    show(
        mark.model_dump(exclude={"format"}),
        f"Marked, under commitment {mark.commitment}. Embeddings keep a cosine of {mark.cosine:.4f}.\n"
        f"Back up {workspace}. To sell copies, give it to `voxseal model publish`.",
    )


@watermark.command()
@click.argument("workspace", type=PATH)
@click.argument("licensee")
@click.argument("out", type=PATH)
@json_option
def copy(workspace: Path, licensee: str, out: Path) -> None:
    """Write the copy for the address LICENSEE to OUT. `licence deliver` does this by itself."""
    from voxseal_watermark.copies import make_copy

    make_copy(workspace, licensee, out)
    show({"copy": str(out), "licensee": licensee.lower()}, f"Wrote {out}, fingerprinted for {licensee}.")


@watermark.command()
@click.argument("claim", type=PATH)
@network_option
@_suspect_options
def verify(
    claim: Path,
    network: Path | None,
    carriers: Path,
    split: str | None,
    queries: int,
    report: Path | None,
    **suspect: Any,
) -> None:
    """Test whether SUSPECT carries the mark that CLAIM describes. Exit status 0 if so, and 1 if not.

    SUSPECT is a model's name or folder, an ONNX file, or an http(s) address.
    """
    from voxseal import watermark
    from voxseal_biometrics.evaluation.datasets import read_dataset

    report, speech = report_path(report), read_dataset(carriers, split=split)
    verdict = watermark.verify(claim, _open_suspect(**suspect), speech, network=network, queries=queries)
    _show_verdict(verdict, report, "The suspect carries the mark of", "No proof of ownership")


@watermark.command()
@click.argument("workspace", type=PATH)
@click.option("--set", "trigger_set", default=1, show_default=True, help="Which set of triggers to disclose.")
@_suspect_options
def trace(
    workspace: Path,
    trigger_set: int,
    carriers: Path,
    split: str | None,
    queries: int,
    report: Path | None,
    **suspect: Any,
) -> None:
    """Say whose copy SUSPECT is. Exit status 0 if someone is named, and 1 if not."""
    from voxseal_biometrics.evaluation.datasets import read_dataset
    from voxseal_watermark import verification

    report, speech = report_path(report), read_dataset(carriers, split=split)
    verdict = verification.trace(
        workspace, _open_suspect(**suspect), speech, trigger_set=trigger_set, queries=queries
    )
    _show_verdict(
        verdict, report, "The suspect comes from the copy of", "No licensee's fingerprint was found"
    )


def _open_suspect(suspect: str, answers: "OutputKind", is_callable: bool) -> "Suspect":
    from voxseal_biometrics.settings import VoiceSettings
    from voxseal_watermark.suspects import Suspect, open_suspect

    if is_callable:
        return Suspect(find_suspect(suspect), answers, suspect)
    return open_suspect(suspect, answers, weights=VoiceSettings().weights)


def _show_verdict(verdict: "Verdict", report: Path, found: str, not_found: str) -> None:
    from voxseal_watermark.report import render

    extraction = verdict.extraction
    outcome = f"{found} {' and of '.join(verdict.named)}" if verdict.named else not_found
    show(
        {
            "found": bool(verdict.named),
            "named": verdict.named,
            "p_value": verdict.p_value,
            "p_values": {finding.party: finding.p_value for finding in verdict.findings},
            "correction": verdict.findings[0].correction,
            "queries": extraction.queries,
            "refused": extraction.refused,
            "report": str(report),
        },
        f"{outcome}: corrected p = {verdict.p_value:.2g}, "
        f"from {extraction.queries} queries ({extraction.refused} refused).",
    )
    write_report(report, render(verdict))
    tell(f"The evidence, and what it does and does not show: {report}")
    if not verdict.named:
        exit_with(ExitStatus.REJECTED)
