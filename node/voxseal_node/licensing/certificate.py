"""A licensor's signed statement that a folder is one licensee's copy of a published model.

A fingerprinted copy has weights of its own, so its hashes alone could not show which model it may serve.
"""

from pathlib import Path
from typing import Literal

from voxseal_biometrics.downloads import sha256_of
from voxseal_biometrics.pack import Pack
from voxseal_errors import NotAuthorisedError
from voxseal_node.chain.models import model_id
from voxseal_node.protocol.cids import digest_of
from voxseal_node.protocol.signing import Domain, Key, Typed, is_signed_by
from voxseal_node.protocol.wire import Address, Blob, Hash, Message
from voxseal_node.storage import files

CERTIFICATE = "certificate.json"


class LicensedCopy(Typed):
    model: Hash
    licensee: Address
    contents: Hash


class Certificate(Message):
    version: Literal[1] = 1
    message: LicensedCopy
    signature: Blob


def certify(copy: Pack, licensee: Address, key: Key, domain: Domain) -> None:
    message = LicensedCopy(model=model_id(copy), licensee=licensee, contents=_contents_hash(copy.folder))
    certificate = Certificate(message=message, signature=key.sign(message.digest(domain)))
    files.write_message(copy.folder / CERTIFICATE, certificate)


def licensee_of(copy: Pack, licensor: Address, domain: Domain) -> Address:
    """Whose copy this is, if the licensor signed exactly these files on this network."""
    certificate = files.read_message(copy.folder / CERTIFICATE, Certificate, "the copy's certificate")
    message = certificate.message
    if not is_signed_by(licensor, message.digest(domain), certificate.signature):
        raise NotAuthorisedError("the copy's certificate was not signed by the model's licensor")
    if (message.model, message.contents) != (model_id(copy), _contents_hash(copy.folder)):
        raise NotAuthorisedError("the copy's files are not those that its licensor signed")
    return message.licensee


def _contents_hash(folder: Path) -> Hash:
    """Hidden files are left out: file managers add them, and no model reads one."""
    paths = sorted(path for path in folder.glob("[!.]*") if path.is_file() and path.name != CERTIFICATE)
    return digest_of("".join(f"{sha256_of(path)}  {path.name}\n" for path in paths).encode())
