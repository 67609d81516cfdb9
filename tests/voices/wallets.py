"""The two wallets behind one interface. Each is driven through its public API, and reaches only its own line.

Every consent waives the key, so that the oracle can ask the keepers about it without one.
"""

import errno
import json
import os
import subprocess
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import httpx
from eth_account import Account

from tests.voices.network import BANK
from voxseal import Signer, Wallet
from voxseal_node.storage import encrypted_files, files
from voxseal_node.transport.remote import ERRORS, Remote

PASSPHRASE, _STRETCHED = "correct horse", bytes(range(32))
FULL = "full"
"""While a home has a file of this name, nothing can be saved there."""


class CancelledError(Exception):
    """The person did not confirm a renewal."""


class Consent(NamedTuple):
    status: str
    identify: bool
    held: bool


class Shown(NamedTuple):
    """What a wallet shows of a voice."""

    enrollment: str
    status: str
    consents: dict[str, Consent]
    guardian_actions: list[str]
    held: set[str]


class Ward(NamedTuple):
    """What a wallet shows a guardian."""

    enrollment: str
    status: str
    unrelayed: bool
    held: list[str]
    unguarded: list[str]


class PythonWallet:
    def __init__(self, home, line, signer, model):
        files.write_message(network := home / f"network-{os.urandom(4).hex()}.json", line.network)
        outside = signer and Signer(
            Account.from_key(signer).address,
            lambda data: Account.sign_typed_data(signer, full_message=data).signature,
        )
        self._wallet = Wallet(home, passphrase=PASSPHRASE, network=network, signer=outside, model=model)
        self._line = line

    def enroll(self, name, audio, *, witnessed):
        self._wallet.enroll(name, audio, service=BANK, voice_only=True, identify=witnessed)

    def renew(self, name, speak):
        """It asks for confirmation only if the voice signs in to an account."""

        def prompt(service):
            try:
                httpx.post(f"{self._line.url}/confirm", json={}, timeout=None, trust_env=False, verify=False)
            except httpx.TransportError:
                raise CancelledError from None
            return speak(), self._wallet.challenge(name, service=service)

        self._wallet.renew(name, speak(), voice=prompt)

    def verify(self, name, audio, service):
        challenge = self._wallet.challenge(name, service=service)
        return bool(self._wallet.verify(name, audio, service=service, challenge=challenge))

    def grant(self, name, service, *, identify):
        self._wallet.grant(name, service=service, voice_only=True, identify=identify)

    def revoke(self, name, service):
        self._wallet.revoke(name, service=service)

    def stop_searching(self, name):
        self._wallet.stop_searching(name, service=BANK)

    def erase(self, name):
        self._wallet.erase(name)

    def appoint(self, name, guardian):
        self._wallet.appoint_guardian(name, guardian)

    def look(self, name):
        shown = self._wallet.enrollment(name)
        consents = {c.service: Consent(c.status, c.identify, c.held) for c in self._wallet.consents(name)}
        actions = shown.guardian_actions
        held = {one.service for one in actions if one.holds}
        return Shown(shown.enrollment, shown.status, consents, [one.action for one in actions], held)

    def guardian_address(self, label):
        return self._wallet.as_guardian(label).address

    def revoke_as_guardian(self, label, given, service):
        self._wallet.revoke_as_guardian(label, given, service=service)

    def erase_as_guardian(self, label, given):
        self._wallet.erase_as_guardian(label, given)

    def approve_as_guardian(self, label, given, service):
        self._wallet.approve_as_guardian(label, given, service=service)

    def ward(self, label, given):
        ward = self._wallet.ward(label, given)
        return Ward(*(getattr(ward, field) for field in Ward._fields))

    def back_up(self, file):
        self._wallet.back_up(file)

    def restore(self, file):
        self._wallet.restore(file)

    def close(self):
        self._wallet.close()


class JavaScriptWallet:
    def __init__(self, home, line, signer, node):
        network = line.network.model_dump(mode="json")
        self._device = {"home": str(home), "line": line.url, "network": network, "signer": signer}
        self._node = node

    def enroll(self, name, audio, *, witnessed):
        """The service always hears it."""
        key = "account" if self._device["signer"] else "own"
        self._call(
            "enroll", name, audio, {"service": BANK, "voiceOnly": True, "identify": witnessed, "key": key}
        )

    def renew(self, name, speak):
        self._call("renew", name, speak(), speak())

    def verify(self, name, audio, service):
        challenge = self._call("challenge", name, {"service": service})
        return self._call("verify", name, audio, {"service": service, "challenge": challenge})["accepted"]

    def grant(self, name, service, *, identify):
        searching = {} if identify is None else {"identify": identify}
        self._call("grant", name, {"service": service, "voiceOnly": True} | searching)

    def revoke(self, name, service):
        self._call("revoke", name, {"service": service} if service else {})

    def stop_searching(self, name):
        self._call("stopSearching", name, {"service": BANK})

    def erase(self, name):
        self._call("erase", name)

    def appoint(self, name, guardian):
        self._call("appointGuardian", name, guardian)

    def look(self, name):
        shown = self._call("enrollment", name)
        consents = {
            c["service"]: Consent(c["status"], c["identify"], c["held"]) for c in self._call("consents", name)
        }
        actions = shown["guardianActions"]
        held = {one["service"] for one in actions if one["holds"]}
        return Shown(shown["id"], shown["status"], consents, [one["action"] for one in actions], held)

    def guardian_address(self, label):
        return self._call("guardianAddress", label)

    def revoke_as_guardian(self, label, given, service):
        self._call("revokeAsGuardian", label, given, {"service": service})

    def erase_as_guardian(self, label, given):
        self._call("eraseAsGuardian", label, given)

    def approve_as_guardian(self, label, given, service):
        self._call("approveAsGuardian", label, given, {"service": service})

    def ward(self, label, given):
        ward = self._call("ward", label, given)
        return Ward(*(ward[field] for field in Ward._fields))

    def back_up(self, file):
        file.write_bytes(bytes.fromhex(self._call("backUp")))

    def restore(self, file):
        self._call("restore", file.read_bytes())

    def close(self):
        pass

    def _call(self, method, *arguments):
        request = {"device": self._device, "method": method, "args": arguments}
        _, body = self._node.send("POST", content=json.dumps(request, default=lambda b: {"hex": b.hex()}))
        match json.loads(body):
            case {"error": "bug", "message": message}:
                raise AssertionError(f"{method} threw an error that is not Voxseal's: {message}")
            case {"error": "cancelled"}:
                raise CancelledError
            case {"error": kind, "message": message}:
                raise ERRORS[kind][0](message)
            case reply:
                return reply.get("result")


@contextmanager
def running_node():
    """One process for every JavaScript wallet."""
    command = ["node", Path(__file__).with_suffix(".mjs"), _STRETCHED.hex()]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        port = int(process.stdout.readline())
        with closing(Remote(f"http://127.0.0.1:{port}", "Node", timeout=300)) as node:
            yield node


@contextmanager
def python_storage():
    """Python's wallets can have a full disk, and skip Argon2 for the key that JavaScript's are given."""
    rename = Path.replace

    def replace(draft, target):
        if (draft.parent / FULL).exists():
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        return rename(draft, target)

    with (
        mock.patch.object(Path, "replace", replace),
        mock.patch.object(encrypted_files, "_stretch", lambda passphrase, salt: _STRETCHED),
    ):
        yield
