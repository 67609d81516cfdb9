"""`voxseal verifier`: running a service's verifier."""

from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from voxseal.cli import nodes
from voxseal.cli.audit import export_option, show_audit
from voxseal.cli.options import load_settings, since_option, term_options
from voxseal.cli.output import json_option, show, show_mined
from voxseal_errors import InputError

if TYPE_CHECKING:
    from voxseal_node.context import NodeContext

_allow_option = click.option(
    "--allow",
    type=click.Choice(["voice-only", "free-speech", "both"]),
    multiple=True,
    help="A waiver that holders may choose. Repeat it for more. [default: none]",
)


@click.group()
def verifier() -> None:
    """Set up, run and audit a service's verifier."""


@verifier.command()
@nodes.init_options
@click.option("--name", required=True, help="The service's name, as holders will see it.")
@_allow_option
@click.option("--phrase-seconds", type=int, help="How long a phrase lasts. [default: 300]")
def init(folder: Path, **options: Any) -> None:
    """Create a verifier's key and settings in FOLDER. Replicas share a copy of it, and one PostgreSQL."""
    from voxseal_node.folder import VerifierSettings

    nodes.create_node(folder, VerifierSettings, options)


@verifier.command()
@nodes.serve_options
def serve(folder: Path, network: Path, **options: Any) -> None:
    """Serve until stopped. Logs go to standard error, as JSON."""
    from voxseal_biometrics.liveness.phrase import load_phrase_check
    from voxseal_biometrics.model import load_model
    from voxseal_node.apps.assembly import VerifierWithApps
    from voxseal_node.folder import VerifierSettings, read
    from voxseal_node.network import Network

    settings, joined, voice = read(folder, VerifierSettings), Network.read(network), load_settings()

    def start() -> VerifierWithApps:
        model = load_model(voice.model or joined.model.name, voice.weights)
        return VerifierWithApps(folder, settings, joined, model, load_phrase_check())

    nodes.serve_node(start, settings.url, **options)


@verifier.command()
@nodes.folder_argument
@nodes.network_file_option
@click.option("--subject", help="Only one person's, by the `sub` of their ID tokens.")
@since_option
@export_option
@json_option
def audit(
    folder: Path, network: Path, subject: str | None, since: datetime | None, export: Path | None
) -> None:
    """Show this service's own attempts, proved against the chain."""
    from voxseal_node.apps.oidc import accounts
    from voxseal_node.audit.evidence import Evidence, fetch_receipts
    from voxseal_node.audit.report import check
    from voxseal_node.holder.signers import Account
    from voxseal_node.keepers import Keepers

    if subject is not None and export:
        raise InputError("an export would hold everyone's receipts; a person downloads their own on the page")
    context, enrollments = _open_node(folder, network), None
    if subject is not None:
        with context.database.connection() as connection:
            enrollments = accounts.enrollments_of(connection, accounts.find(connection, subject))
    start = max(0, int(since.timestamp())) if since else 0
    keepers, sign = Keepers(context.network, timeout=30), Account.of(context.key, context.domain).sign
    receipt_set = fetch_receipts(
        context.network, context.ledger, keepers, sign, verifier=context.address, since=start
    )
    report = check(Evidence.of(context.network, [receipt_set]), context.ledger)
    if enrollments is not None:
        receipts = [event for event in report.receipts if event.enrollment in enrollments]
        report = report.model_copy(update={"subjects": enrollments, "receipts": receipts})
    show_audit(report, context.network, export)


@verifier.command()
@nodes.folder_argument
@click.argument("enrollment")
@term_options
@nodes.network_file_option
@json_option
def approve(folder: Path, enrollment: str, network: Path, **changes: Any) -> None:
    """Let a holder weaken their consent this far, once, within a day. Check who they are first."""
    from voxseal_node.holder.terms import Terms
    from voxseal_node.protocol.wire import Hash, parse
    from voxseal_node.verifier.store import Approval, VerifierStore

    context, enrollment = _open_node(folder, network), parse(Hash, enrollment, "the enrollment's id")
    consent = context.ledger.consent(enrollment, context.address)
    terms = Terms.of(consent).changed(**changes)
    approval = Approval(consent.nonce, int(terms.waivers), terms.strictness, terms.hourly_limit)
    VerifierStore(context.database).set_approval(enrollment, approval, context.clock())
    show(
        {"approved": enrollment},
        "Approved. The holder can now run `voxseal consent grant` with these options.",
    )


@verifier.command()
@nodes.folder_argument
@_allow_option
@nodes.network_file_option
@json_option
def waivers(folder: Path, allow: tuple[str, ...], network: Path) -> None:
    """Set which waivers this service allows. Consents with any other need every factor again."""
    from voxseal_node.folder import allowances_for

    context = _open_node(folder, network)
    call = context.ledger.set_allowances_call(allowances_for(allow))
    show_mined("Set", context.sender.transact(call, f"allowances {context.clock()}"))


def _open_node(folder: Path, network: Path) -> "NodeContext":
    """The verifier's key, database and chain, without starting it. It may be serving meanwhile."""
    from voxseal_node.clock import system_clock
    from voxseal_node.context import NodeContext
    from voxseal_node.folder import VerifierSettings, read
    from voxseal_node.network import Network

    settings = read(folder, VerifierSettings)
    context = NodeContext(folder, settings, "verifier", Network.read(network), system_clock)
    click.get_current_context().call_on_close(context.close)
    return context
