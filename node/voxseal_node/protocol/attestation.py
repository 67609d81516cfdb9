"""An accepted check, in the form that a contract takes."""

from pydantic import ConfigDict
from pydantic.alias_generators import to_camel

from voxseal_errors import NotAuthorisedError
from voxseal_node.protocol.attempts import FactorsField
from voxseal_node.protocol.consent import Factors
from voxseal_node.protocol.signin import Verdict
from voxseal_node.protocol.signing import Typed
from voxseal_node.protocol.wire import Address, Blob, Hash, Message, Time, Uint32

NEEDS_KEY = "an attestation needs the key as well as the voice; grant a consent that is not voice-only"


class Act(Typed):
    """One action of one contract. Its digest is the action of an attempt that is to be attested."""

    target: Address
    action: Hash


class Attestation(Message):
    """As `Attested.Attestation`, with the same names in JSON, so that other tools take it unchanged."""

    model_config = ConfigDict(alias_generator=to_camel, validate_by_name=True, serialize_by_alias=True)

    nonce: Hash
    expiry: Time
    check: Hash
    factors: FactorsField
    consent: Uint32
    holder_signature: Blob
    keeper_signatures: tuple[Blob, ...]


class AttestedVerdict(Verdict):
    attestation: Attestation | None = None
    """None unless the voice was accepted."""


def attested(verdict: Verdict, holder_signature: bytes) -> AttestedVerdict:
    if not verdict.accepted:
        return AttestedVerdict(**dict(verdict))
    decision = verdict.decisions[0].decision
    if not decision.factors & Factors.KEY:
        raise NotAuthorisedError(NEEDS_KEY)
    attestation = Attestation(
        nonce=verdict.attempt.nonce,
        expiry=verdict.attempt.expiry,
        check=decision.check,
        factors=decision.factors,
        consent=decision.consent,
        holder_signature=holder_signature,
        keeper_signatures=tuple(signed.signature for signed in verdict.decisions),
    )
    return AttestedVerdict(**dict(verdict), attestation=attestation)
