"""A committee in one thread, with no I/O: the product's own keys, rounds and relays, on shares that a test deals."""

import os
from contextlib import suppress

from voxseal_errors import VoxsealError
from voxseal_node.folder import KeeperSettings
from voxseal_node.protocol import group_keys
from voxseal_node.protocol.committee import Committee
from voxseal_node.protocol.openings import Participant, Undecided
from voxseal_node.protocol.probes import Channel
from voxseal_node.protocol.relays import Round
from voxseal_node.protocol.sealing import KeeperKeys
from voxseal_node.protocol.seat import Seat
from voxseal_node.protocol.signing import Domain, Key

DOMAIN = Domain(1, "0x" + "11" * 20)


class Simulator:
    def __init__(self, keepers=5, degree=1):
        settings = [KeeperSettings(url="http://localhost") for _ in range(keepers)]
        self.committee = Committee(id=0, degree=degree, members=tuple(own.card.member for own in settings))
        self.seats = [Seat(self.committee, own.key, KeeperKeys(own.secret), DOMAIN) for own in settings]
        self.verifier = Key(os.urandom(32))
        self.channels = [Channel.open(member, self.verifier.address) for member in self.committee.members]
        draws = [group_keys.draw(0, seat) for seat in self.seats[: degree + 1]]
        self.keys = []
        for seat in self.seats:
            own = [group_keys.deliver(drawer, drawn, [], seat.index) for drawer, drawn in enumerate(draws)]
            self.keys.append(group_keys.open_set(group_keys.KeySet(committee=0, epoch=0, draws=own), seat))

    def participants(self, label=None):
        label = label or os.urandom(32)
        return [Participant(seat, keys, label) for seat, keys in zip(self.seats, self.keys, strict=True)]

    def run(self, conversations, tamper=lambda number, index, answer: answer):
        """Each keeper's result, by index, from those that reach one. They answer each round in the order given.

        `tamper` may replace any answer, or return None to silence that keeper.
        """
        relays, results, number = dict.fromkeys(conversations), {}, -1
        while relays:
            answers = {}
            for index, relay in relays.items():
                try:
                    answer = conversations[index].send(relay)
                except StopIteration as end:
                    results[index] = end.value
                except VoxsealError:
                    continue
                else:
                    if not isinstance(answer, Undecided):
                        answers[index] = answer
            round_, relays, number = Round(self.committee, DOMAIN), {}, number + 1
            for index, answer in answers.items():
                if sent := tamper(number, index, answer):
                    with suppress(VoxsealError):
                        round_.add(index, sent)
            for index in round_.answers:
                with suppress(VoxsealError):
                    relays[index] = round_.last_relay(index, None)
        return results
