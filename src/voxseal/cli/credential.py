"""`voxseal credential`: a voice check that an identity wallet can show elsewhere."""

import io
import sys
from typing import TYPE_CHECKING, Any

import click

from voxseal.cli.checking import check, check_options
from voxseal.cli.output import show, wants_json

if TYPE_CHECKING:
    from voxseal_node.apps.credentials.messages import Offer


@click.command()
@check_options
def credential(**options: Any) -> None:
    """Check a voice, and offer your identity wallet a credential. With no AUDIO, use the microphone.

    The offer works once, for five minutes, and only with its code.
    """
    from voxseal._internal.wallet import Wallet
    from voxseal_node.transport.remote import printable

    verdict = check(Wallet.credential, **options)
    if verdict.offer is None:
        show(verdict.model_dump(mode="json"), f"no credential: {printable(verdict.outcome)}")
        click.get_current_context().exit(1)
    text = f"The code is {verdict.offer.transaction_code}"
    if not wants_json() and sys.stdin.isatty() and sys.stdout.isatty():
        _show_until_scanned(verdict.offer)
    else:
        text = f"{verdict.offer.uri}\n{text}"
    show(verdict.model_dump(mode="json"), text)


def _show_until_scanned(offer: "Offer") -> None:
    """The screen is cleared before the code appears, so that one photograph never holds both."""
    import segno

    segno.make_qr(offer.uri).terminal(drawing := io.StringIO(), compact=True)
    click.secho(drawing.getvalue(), fg="bright_white", bg="black")
    click.pause(f"{offer.uri}\nScan or open this with your identity wallet, then press a key for the code.")
    click.clear()
