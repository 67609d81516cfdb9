"""Asking a service's verifier who is speaking."""

import os
from contextlib import closing

from voxseal._internal import recordings
from voxseal._internal.keystore import known_names
from voxseal._internal.settings import Settings
from voxseal_biometrics.audio import Audio
from voxseal_errors import UnavailableError
from voxseal_node.apps.customers.messages import IDENTIFY, Identification, IdentifyRequest
from voxseal_node.network import Network
from voxseal_node.protocol import verification
from voxseal_node.protocol.searches import Match, SignedMatch, sole_match
from voxseal_node.protocol.wire import ZERO_HASH


class Identified(Identification):
    name: str | None
    """What the wallet in `home` calls the enrollment, if it is one of its own."""


def identify(
    audio: Audio,
    *,
    service: str | None = None,
    channel: int | None = None,
    api_key: str | None = None,
    network: str | os.PathLike[str] | None = None,
    home: str | os.PathLike[str] | None = None,
) -> Identified:
    """Search the voices that this service may search. The result is false for nobody, and otherwise a hint.

    Only the service can ask, so it takes an API key, except on the embedded network. Whatever is not given
    comes from the VOXSEAL_* settings.
    """
    settings = Settings.at(home=home, network=network)
    speech = recordings.for_sending(audio, channel)
    joined = settings.find_network()
    with closing(settings.caller(joined, service, api_key)) as caller:
        result = caller.call(IDENTIFY, IdentifyRequest(audio=speech))
    agreed = _agreed(result.matches, joined)
    if not agreed or sole_match(agreed) != result.enrollment:
        raise UnavailableError("the verifier's result does not carry enough keepers' signatures")
    return Identified(**dict(result), name=known_names(settings.home).get(result.enrollment or ZERO_HASH))


def _agreed(matches: tuple[SignedMatch, ...], network: Network) -> set[Match]:
    """What 2t+1 of a committee signed, for each search among these."""
    agreed = set()
    for search in {signed.decision.search for signed in matches}:
        own = [signed for signed in matches if signed.decision.search == search]
        votes = {verification.signer(s, network.domain): s.decision for s in own}
        agreed |= {match for c in network.committees if (match := verification.tally(votes, c))}
    return agreed
