"""The verifier's side of each round of a comparison: which keepers' answers it relays, and when."""

from itertools import combinations

import numpy as np

from voxseal_errors import UnavailableError, UndecodableError
from voxseal_node.mpc import decoding
from voxseal_node.mpc.sharing import ELEMENT
from voxseal_node.protocol.committee import Committee
from voxseal_node.protocol.openings import Points, Relay, SealedPoints, contribution
from voxseal_node.protocol.signing import Domain, is_signed_by

_TOO_FEW = "too few keepers gave answers that agree"


class Round:
    """The answers to one round."""

    def __init__(self, committee: Committee, domain: Domain) -> None:
        self.answers: dict[int, Points | SealedPoints] = {}
        self._committee = committee
        self._domain = domain
        self._chosen: dict[int, Points] = {}
        self._chosen_agree = False

    def add(self, index: int, answer: Points | SealedPoints) -> None:
        members = self._committee.members
        if isinstance(answer, SealedPoints):
            valid = len(answer.copies) == len(members)
        else:
            digest = contribution(answer.label, answer.points, self._domain)
            valid = len(answer.points) % 2 == 0 and is_signed_by(
                members[index].address, digest, answer.signature
            )
        if not valid:
            raise UnavailableError("a keeper gave an invalid answer")
        self.answers[index] = answer
        if isinstance(answer, Points) and not self._chosen:
            self._choose_if_agreed(index, answer)

    def relay(self, index: int, after: Relay | None) -> Relay | None:
        """For a keeper that has answered, or None if it must wait. `after` is one that left it undecided."""
        own = self.answers[index]
        relay = self._signed(index, own) if isinstance(own, Points) else self._sealed(index)
        return None if relay == after else relay

    def last_relay(self, index: int, after: Relay | None) -> Relay:
        """Once no more answers will come. Skipping a gallery's member any sooner would let one liar hide them."""
        own = self.answers[index]
        if isinstance(own, Points) and len(like := self._like(own)) >= self._committee.answers_needed:
            self._chosen = self._chosen or like
        if relay := self.relay(index, after):
            return relay
        raise UndecodableError(_TOO_FEW)

    def _choose_if_agreed(self, index: int, newest: Points) -> None:
        like = self._like(newest)
        for subset in combinations(like.keys() - {index}, self._committee.answers_needed - 1):
            answers = {keeper: like[keeper] for keeper in (*subset, index)}
            if self._agree(answers):
                self._chosen, self._chosen_agree = answers, True
                return

    def _signed(self, index: int, own: Points) -> Relay | None:
        """Every keeper gets the same keepers' points, so that all of them skip the same members of a gallery."""
        if not self._chosen:
            return None
        if not self._chosen.keys() <= self._like(own).keys():
            raise UndecodableError(_TOO_FEW)
        sent = [keeper for keeper in self._chosen if keeper != index]
        if self._chosen_agree and (index in self._chosen or self._agree(self._chosen | {index: own})):
            sent = sent[: 2 * self._committee.degree]
        indices = range(len(self._committee.members))
        return Relay(
            points=tuple(self._chosen[keeper].points if keeper in sent else None for keeper in indices),
            signatures=tuple(self._chosen[k].signature if k in self._chosen else None for k in indices),
        )

    def _sealed(self, index: int) -> Relay | None:
        copies = {
            k: answer.copies[index] for k, answer in self.answers.items() if isinstance(answer, SealedPoints)
        }
        if len(copies) < self._committee.answers_needed:
            return None
        return Relay(points=tuple(map(copies.get, range(len(self._committee.members)))))

    def _like(self, one: Points) -> dict[int, Points]:
        return {
            keeper: answer
            for keeper, answer in self.answers.items()
            if isinstance(answer, Points)
            and (answer.label, len(answer.points)) == (one.label, len(one.points))
        }

    def _agree(self, answers: dict[int, Points]) -> bool:
        rows = {keeper: np.frombuffer(answer.points, ELEMENT) for keeper, answer in answers.items()}
        return decoding.agree(rows, self._committee.degree)
