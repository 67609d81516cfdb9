"""The two rounds of a search, in the order that they happen.

    verifier   deal_search                one signed Search, with a sealed share for each keeper
    keeper     authenticate, seal_scan    its point for every member, which only its peers can read
    keeper     open_scans, count_scored   the scores, from the scans that the verifier relays
    verifier   rounds.tally               the match that 2t+1 keepers signed

Members stand in the order in which they joined on chain, so the history's hash fixes every position. A keeper
that cannot or may not use a share says ABSENT there, so keepers need not agree on more than that hash.
"""

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from hashlib import sha256

import numpy as np
from numpy.typing import ArrayLike, NDArray

from voxseal_errors import InputError, NotAuthorisedError, UndecodableError
from voxseal_node.mpc import searching
from voxseal_node.mpc.searching import UNDECODED, Points, SearchShare
from voxseal_node.mpc.sharing import ELEMENT
from voxseal_node.protocol import probes, sealing
from voxseal_node.protocol.committee import Committee
from voxseal_node.protocol.searches import (
    RelayedScan,
    RelayedScans,
    Scan,
    Search,
    SearchAccess,
    SignedMatch,
    SignedSearch,
)
from voxseal_node.protocol.signing import Domain, Key, is_signed_by
from voxseal_node.protocol.wire import Hash, to_hex

SEARCH_SECONDS = 300
"""How far ahead a verifier sets a search's expiry. Keepers allow twice that, as clocks differ."""


def deal_search(
    probe: ArrayLike,
    access: SearchAccess,
    model: Hash,
    committee: Committee,
    channels: Sequence[probes.Channel],
    key: Key,
    domain: Domain,
) -> list[SignedSearch]:
    nonce = to_hex(os.urandom(32))
    shares = searching.share_search(probe, degree=committee.degree, keepers=len(committee.members))
    commitment, sealed = probes.seal(shares, channels, f"search {nonce}")
    search = Search(
        verifier=key.address,
        committee=committee.id,
        model=model,
        revision=access.revision,
        history=access.history,
        shares=commitment,
        nonce=nonce,
        expiry=access.time + SEARCH_SECONDS,
    )
    signature = key.sign(search.digest(domain))
    return [SignedSearch(search=search, signature=signature, probe=own) for own in sealed]


def authenticate(request: SignedSearch, model: Hash, domain: Domain, now: int) -> Hash:
    """The Search's digest, if the verifier that it names signed it, and it is current."""
    search, digest = request.search, request.search.digest(domain)
    if not is_signed_by(search.verifier, digest, request.signature):
        raise NotAuthorisedError("the verifier did not sign this search for this chain and contract")
    if search.model != model:
        raise NotAuthorisedError("this network searches with another model; get the current network file")
    if not now <= search.expiry <= now + 2 * SEARCH_SECONDS:
        raise NotAuthorisedError(f"a search must expire within {2 * SEARCH_SECONDS} s from now")
    return digest


def open_probe(
    request: SignedSearch, committee: Committee, index: int, keys: sealing.KeeperKeys
) -> SearchShare:
    search = request.search
    share = probes.unseal(
        request.probe, search.shares, search.verifier, f"search {search.nonce}", index, keys
    )
    try:
        return SearchShare.read(share, index, degree=committee.degree, keepers=len(committee.members))
    except ValueError:
        raise InputError("a search's share is a probe's share followed by this keeper's seeds") from None


def seal_scan(
    points: Points, search: Hash, committee: Committee, index: int, keys: sealing.KeeperKeys
) -> Scan:
    """Every peer learns the key, so each is also told the ciphertext's hash, which no other peer can forge."""
    key = os.urandom(32)
    ciphertext = sealing.encrypt(key, points.tobytes(), f"scan {search}")
    opening = key + sha256(ciphertext).digest()
    return Scan(
        points=ciphertext,
        keys=tuple(
            sealing.encrypt(keys.pair_key(peer.keys), opening, f"scan {search} {index} {peer_index}")
            for peer_index, peer in enumerate(committee.members)
        ),
    )


def open_scans(
    scans: Mapping[int, RelayedScan],
    search: Hash,
    members: int,
    committee: Committee,
    index: int,
    keys: sealing.KeeperKeys,
) -> tuple[NDArray[np.int32], int]:
    """The scores, and a bit for each keeper whose scan was authentic and who therefore logged the search."""
    points = {}
    for sender, peer in enumerate(committee.members):
        if scan := scans.get(sender):
            with suppress(sealing.DecryptionError):
                opening = sealing.decrypt(
                    keys.pair_key(peer.keys), scan.key, f"scan {search} {sender} {index}"
                )
                plain = sealing.decrypt(opening[:32], scan.points, f"scan {search}")
                if opening[32:] == sha256(scan.points).digest() and len(plain) == 2 * members:
                    points[sender] = np.frombuffer(plain, ELEMENT)
    if len(points) < committee.answers_needed:
        raise UndecodableError(f"fewer than {committee.answers_needed} keepers gave scans of this gallery")
    return searching.open_scores(points, degree=committee.degree), sum(1 << sender for sender in points)


def count_scored(scores: NDArray[np.int32], held: NDArray[np.bool_], *, last: bool) -> int:
    """How many members have a score.

    Skipping one too soon would let one keeper hide them, so that waits for every scan that can be had. Even
    then, "nobody" would mean little if most were skipped.
    """
    decoded = scores != UNDECODED
    skipped = np.count_nonzero(held & ~decoded)
    if skipped > (np.count_nonzero(held) // 2 if last else 0):
        raise UndecodableError("the keepers' points for some members do not agree")
    return int(np.count_nonzero(decoded))


class SearchExchange:
    """A search's two rounds, as `rounds.Exchange`."""

    def __init__(self, requests: Sequence[SignedSearch], domain: Domain) -> None:
        self.requests = requests
        self._digest = requests[0].search.digest(domain)

    def early_vote(self, answer: Scan) -> None:
        """A search always needs its second round."""

    def can_relay(self, answer: Scan) -> bool:
        return len(answer.keys) == len(self.requests)

    def second_round(self, index: int, answers: Mapping[int, Scan], *, last: bool) -> RelayedScans:
        scans = {
            sender: RelayedScan(points=scan.points, key=scan.keys[index]) for sender, scan in answers.items()
        }
        return RelayedScans(search=self._digest, scans=scans, last=last)

    def is_about_this(self, vote: SignedMatch) -> bool:
        return vote.decision.search == self._digest
