"""`voxseal licence`: buying a model as a verifier, and selling one as its licensor."""

import signal
import sys
import time
from contextlib import suppress
from decimal import Decimal
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from voxseal.cli.exit_status import ExitStatus, exit_with
from voxseal.cli.options import PATH, network_option, options, yes_option
from voxseal.cli.output import describe, json_option, show, tell
from voxseal.cli.prompts import confirm
from voxseal_errors import UnavailableError

if TYPE_CHECKING:
    from voxseal_node.licensing.delivery import Courier
    from voxseal_node.licensing.records import LicenceView, OfferView

ipfs_option = click.option(
    "--ipfs", metavar="URL", help="Kubo's RPC. [default: VOXSEAL_IPFS, or else http://127.0.0.1:5001]"
)
_model_argument = click.argument("model")
_to_option = click.option(
    "--to", metavar="ADDRESS", help="Where the ether goes. [default: the account itself]"
)
_verifier_option = click.option(
    "--verifier",
    type=PATH,
    help="The folder of the verifier that is the licensee. [default: the embedded one]",
)
_payment_options = options(
    _model_argument,
    click.option("--max-price", metavar="ETHER", help="Pay up to this without asking."),
    click.option("--min-days", type=float, help="Refuse a shorter term."),
    click.option("--terms", type=PATH, help="Refuse terms other than those in this file."),
    click.option("--trial", is_flag=True, help="Use the trial that the licensor granted, and pay nothing."),
    _verifier_option,
    network_option,
    json_option,
)


@click.group()
def licence() -> None:
    """Buy and sell licences for models.

    A licensee runs buy, fetch, renew and refund. A licensor runs grant, deliver, revoke and withdraw, with
    its private key in VOXSEAL_LICENSOR_KEY. MODEL is an id from `voxseal model list`, or a copy's folder.
    """


@licence.command()
@_payment_options
def buy(**options: Any) -> None:
    """Pay for a first term. The ether is held until a copy is delivered, and otherwise refunded."""
    _pay("buy", **options)


@licence.command()
@_payment_options
def renew(**options: Any) -> None:
    """Pay for a term after the present one, or from now if that has ended."""
    _pay("renew", **options)


@licence.command()
@_model_argument
@click.argument("out", type=PATH)
@_verifier_option
@ipfs_option
@network_option
@json_option
def fetch(model: str, out: Path, verifier: Path | None, **connection: Any) -> None:
    """Download, check and decrypt the delivered copy into the new folder OUT."""
    from voxseal._internal.licensing import open_licensee, resolve_model_id
    from voxseal_node.chain.models import model_id

    with open_licensee(verifier, **connection) as licensee:
        pack = licensee.fetch(resolve_model_id(model), out)
    show({"model": model_id(pack), "folder": str(out)}, f"Wrote {out}, a copy of {model_id(pack)}.")


@licence.command()
@_model_argument
@_to_option
@_verifier_option
@network_option
@json_option
def refund(model: str, to: str | None, verifier: Path | None, **connection: Any) -> None:
    """Take back an order that was not filled in three days, or the unused term of a revoked licence."""
    from voxseal._internal.licensing import open_licensee, resolve_model_id

    with open_licensee(verifier, **connection) as licensee:
        _show_ether("refunded", licensee.refund(resolve_model_id(model), to=to))


@licence.command()
@_model_argument
@click.argument("licensee")
@click.option("--trial-days", type=float, help="Also let it take this long free, once.")
@network_option
@json_option
def grant(model: str, licensee: str, trial_days: float | None, **connection: Any) -> None:
    """Let the verifier with the address LICENSEE buy a restricted model, or buy again after a revocation."""
    from voxseal._internal.licensing import open_licensor, resolve_model_id

    with open_licensor(**connection) as licensor:
        licensor.grant(resolve_model_id(model), licensee, trial_days=trial_days)
    command = f"voxseal licence buy {resolve_model_id(model)}{' --trial' if trial_days else ''}"
    show({"granted": licensee.lower(), "trial_days": trial_days}, f"Granted. It can now run `{command}`.")


@licence.command()
@click.argument("workspace", type=PATH)
@click.option("--to", metavar="ADDRESS", help="Only this licensee. A copy that it has already is replaced.")
@click.option("--watch", is_flag=True, help="Keep filling orders until stopped.")
@click.option("--every", type=click.FloatRange(0.1, 3600), default=15, show_default=True, help="Seconds.")
@ipfs_option
@network_option
@json_option
def deliver(workspace: Path, to: str | None, watch: bool, every: float, **connection: Any) -> None:
    """Fill each waiting order with a fingerprinted copy of the model marked in WORKSPACE."""
    from voxseal._internal.licensing import open_licensor, stock_in

    if to and watch:
        raise click.UsageError("--watch fills every order, so cannot go with --to")
    with open_licensor(**connection) as licensor:
        courier = licensor.courier(stock_in(workspace))
        if watch:
            _watch(courier, every)
            return
        delivered, failed = ([courier.deliver_to(to)], []) if to else _fill_orders(courier)
    _show_delivered(delivered, failed)
    if failed:
        exit_with(ExitStatus.UNAVAILABLE)


@licence.command()
@_model_argument
@click.argument("licensee")
@yes_option
@network_option
@json_option
def revoke(model: str, licensee: str, yes: bool, **connection: Any) -> None:
    """End LICENSEE's licence or decline its order. It gets back the price of the unused term."""
    from voxseal._internal.licensing import open_licensor, resolve_model_id

    confirm(f"Keepers will refuse {licensee} at once. Revoke its licence?", yes)
    with open_licensor(**connection) as licensor:
        _show_ether("refunded", licensor.revoke(resolve_model_id(model), licensee))


@licence.command()
@_to_option
@click.option("--verifier", type=PATH, help="Take this verifier's refunds instead.")
@network_option
@json_option
def withdraw(to: str | None, verifier: Path | None, **connection: Any) -> None:
    """Take what your licences have earned so far."""
    from voxseal._internal.licensing import open_licensee, open_licensor

    with open_licensee(verifier, **connection) if verifier else open_licensor(**connection) as account:
        _show_ether("withdrawn", account.withdraw(to=to))


def describe_offer(offer: "OfferView") -> str:
    return f"{offer.price:f} ether for {offer.days:g} days{', by invitation' if offer.restricted else ''}"


def describe_licence(view: "LicenceView") -> str:
    until = f" {'until' if view.state in ('ordered', 'live') else 'since'} " if view.until else ""
    return f"{view.licensee}  {view.state}{until and f'{until}{view.until:%Y-%m-%d %H:%M:%S} UTC'}"


def _pay(
    verb: str, model: str, max_price: str | None, verifier: Path | None, network: Path | None, **bounds: Any
) -> None:
    from voxseal._internal.licensing import open_licensee, resolve_model_id

    with open_licensee(verifier, network=network) as licensee:
        model = resolve_model_id(model)
        offer = licensee.market.listing(model).offer
        if offer and max_price is None and not bounds["trial"] and sys.stdin.isatty():
            confirm(f"Pay {describe_offer(offer)}, on the terms at ipfs://{offer.terms}?", yes=False)
            max_price, bounds["agreed"] = str(offer.price), offer
        view = getattr(licensee, verb)(model, max_price=max_price or 0, **bounds)
    show(view.model_dump(mode="json"), describe_licence(view))


def _fill_orders(courier: "Courier") -> tuple[list["LicenceView"], list[str]]:
    from voxseal_node.licensing.delivery import Failure

    delivered, failed = [], []
    for result in courier.fill_orders():
        if isinstance(result, Failure):
            tell(f"Not delivered to {result.licensee}: {describe(result.error)}")
            failed.append(result.licensee)
        else:
            delivered.append(result)
    return delivered, failed


def _watch(courier: "Courier", every: float) -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that a half-made copy is cleared away.
    tell("Watching for orders.")
    with suppress(KeyboardInterrupt):
        while True:
            try:
                delivered, failed = _fill_orders(courier)
                if delivered:
                    _show_delivered(delivered, failed)
            except UnavailableError as error:
                tell(f"Will try again: {describe(error)}")
            time.sleep(every)


def _show_delivered(delivered: list["LicenceView"], failed: list[str]) -> None:
    result = {"delivered": [view.model_dump(mode="json") for view in delivered], "failed": failed}
    show(result, "\n".join(map(describe_licence, delivered)) or "Nothing was delivered.")


def _show_ether(what: str, amount: Decimal) -> None:
    show({what: f"{amount:f}"}, f"{amount:f} ether {what}.")
