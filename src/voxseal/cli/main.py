"""The `voxseal` command, and how errors become exit statuses."""

import atexit
import gc
from typing import Any

import click

from voxseal.cli import audit, consent, guardian, holder, keeper, network, up, verifier, wallet
from voxseal.cli.accounts import accounts
from voxseal.cli.attest import attest
from voxseal.cli.credential import credential
from voxseal.cli.customers import api_keys, customers
from voxseal.cli.diarize import diarize
from voxseal.cli.evaluate import evaluate
from voxseal.cli.identify import identify
from voxseal.cli.licence import licence
from voxseal.cli.model import model
from voxseal.cli.notice import notice
from voxseal.cli.openid import openid
from voxseal.cli.output import json_option, show, tell, wants_json
from voxseal.cli.train import train
from voxseal.cli.vault import vault
from voxseal.cli.voice import compare, embed
from voxseal.cli.watermark import watermark
from voxseal_errors import InputError, NotAuthorisedError, UnavailableError, VoxsealError

_FAILURES = {
    InputError: (2, "unusable input"),
    NotAuthorisedError: (3, "not authorised"),
    UnavailableError: (4, "unavailable"),
}


class _Voxseal(click.Group):
    def __call__(self, *arguments: Any, **options: Any) -> Any:
        """Run as a whole process."""
        # Python would spend a quarter of a short command's time collecting, at exit, what its imports made.
        atexit.register(gc.freeze)
        notice.start()
        try:
            return super().__call__(*arguments, **options)
        finally:
            notice.cancel()

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except VoxsealError as error:
            status, kind = next(value for base, value in _FAILURES.items() if isinstance(error, base))
            message = f"{error}; {error.hint}" if error.hint else str(error)
            tell(f"{kind}: {message}")
            if wants_json():
                show({"error": kind, "message": message}, "")
            ctx.exit(status)
        except (KeyboardInterrupt, click.Abort):
            ctx.exit(130)  # Click would exit with 1, which means that a voice was rejected.


@click.group(cls=_Voxseal, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="voxseal")
@json_option
def main() -> None:
    """Voice identity with no voiceprint database.

    Exit status: 0 done or accepted, 1 rejected, 2 unusable input, 3 not authorised, 4 unavailable.
    """


main.add_command(compare)
main.add_command(embed)
main.add_command(diarize)
main.add_command(evaluate)
main.add_command(train)
main.add_command(model)
main.add_command(up.demo)
main.add_command(up.up)
main.add_command(holder.enroll)
main.add_command(holder.challenge)
main.add_command(holder.verify)
main.add_command(identify)
main.add_command(holder.renew)
main.add_command(holder.erase)
main.add_command(consent.consent)
main.add_command(guardian.guardian)
main.add_command(wallet.wallet)
main.add_command(attest)
main.add_command(vault)
main.add_command(credential)
main.add_command(audit.audit)
main.add_command(audit.receipts)
main.add_command(keeper.keeper)
main.add_command(verifier.verifier)
main.add_command(openid)
main.add_command(accounts)
main.add_command(api_keys)
main.add_command(customers)
main.add_command(network.network)
main.add_command(licence)
main.add_command(watermark)
