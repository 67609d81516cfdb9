"""The table of stories that both clients pass.

A story lists only what people do. After every step `World` checks that all that was reported as withdrawn is
refused, and that all else is still allowed. At the end the phone looks, and must show the truth.
"""

import unicodedata
from itertools import product
from typing import NamedTuple

from tests.voices.network import BANK, CLINIC
from tests.voices.steps import (
    Fails,
    Fate,
    Interrupted,
    Refused,
    Tries,
    guardian,
    laptop,
    oracle,
    phone,
    spare,
    stranger,
    tab,
    thief,
)
from voxseal import InputError, NotAuthorisedError


class Story(NamedTuple):
    given: list
    steps: list
    keys: str = "own keys"


ENROLLED = [phone.enroll()]
GUARDED = [*ENROLLED, phone.appoint()]
BACKED_UP = [*ENROLLED, phone.back_up()]
EVERYTHING = [*GUARDED, phone.grant(service=CLINIC), phone.back_up(), laptop.restore(), oracle.open_account()]
TWO_NAMES = [phone.enroll(name="bob"), phone.appoint(name="bob"), *GUARDED, phone.back_up()]
HELD_WITHOUT_CONSENT = [
    *GUARDED,
    phone.revoke(),
    phone.renew(),
    phone.back_up(),
    thief.restore(),
    guardian.revoke_ward(),
]
GRANTED_AT_THE_DEFAULT = [guardian.approve(), phone.grant(search=None), oracle.read_terms(hourly_limit=20)]
CUT_REVOKE = Interrupted(spare.revoke(), "relay/revoke", Fate.ARRIVES_AFTER_CRASH)
ZOE, ZOE_DECOMPOSED = "Zoë", unicodedata.normalize("NFD", "Zoë")

STORIES = {
    # Guardians
    "a guardian erases with the id from before a renewal": Story(
        GUARDED, [phone.renew(), guardian.erase_ward(), phone.look(guardian_actions=["erased"])]
    ),
    "a guardian revokes with the reference from before a renewal, and approves a new consent": Story(
        GUARDED,
        [
            phone.renew(),
            guardian.revoke_ward(by="reference"),
            guardian.look_at_ward(by="reference"),
            Refused(phone.grant(), NotAuthorisedError),
            phone.look(guardian_actions=["revoked"]),
            guardian.approve(),
            phone.grant(search=True),
        ],
    ),
    "a stolen key does not undo a guardian's revoke, even by renewing": Story(
        [*GUARDED, phone.back_up(), thief.restore()],
        [guardian.revoke_ward(), thief.grant_on_chain(), thief.renew(), thief.grant_on_chain()],
    ),
    "a thief who revokes first does not forestall the guardian": Story(
        [*GUARDED, phone.back_up(), thief.restore(), thief.revoke()],
        [guardian.revoke_ward(), thief.grant_on_chain()],
    ),
    "a guardian's approval does not bring a thief's grant to life": Story(
        [*GUARDED, phone.back_up()], [guardian.revoke_ward(), thief.grant_on_chain(), guardian.approve()]
    ),
    "nor does the holder's next grant take on the searching or the weaker terms of a thief's renewal": Story(
        [*GUARDED, phone.back_up(), thief.restore(), guardian.revoke_ward(), thief.renew()],
        [thief.grant_on_chain(hourly_limit=300), *GRANTED_AT_THE_DEFAULT],
    ),
    "nor a thief's first grant on the enrollment that was held without a consent": Story(
        HELD_WITHOUT_CONSENT, [thief.grant_on_chain(hourly_limit=300), *GRANTED_AT_THE_DEFAULT]
    ),
    "nor one on a renewal of that enrollment": Story(
        HELD_WITHOUT_CONSENT, [thief.renew(), thief.grant_on_chain(hourly_limit=300), *GRANTED_AT_THE_DEFAULT]
    ),
    "a guardian's revoke that reaches no keeper is not reported, and can be made again": Story(
        [*GUARDED, phone.back_up()],
        [
            Interrupted(guardian.revoke_ward(), "revocations", Fate.LOST),
            thief.grant_on_chain(),
            guardian.revoke_ward(),
        ],
    ),
    "a guardian is told that they cannot hold a thief's enrollment, though its consent is revoked": Story(
        [*GUARDED, phone.back_up(), thief.restore(), thief.renew_without_guardian(), thief.revoke()],
        [Refused(guardian.revoke_ward(), NotAuthorisedError)],
    ),
    "a dismissed guardian can still erase, even after a renewal": Story(
        GUARDED, [phone.appoint(who=None), phone.renew(), guardian.erase_ward()]
    ),
    "a guardian's erase that nobody relayed shows, and can be finished": Story(
        GUARDED,
        [
            Interrupted(guardian.erase_ward(), "relay/erase", Fate.LOST),
            guardian.look_at_ward(),
            guardian.erase_ward(),
            guardian.look_at_ward(),
        ],
    ),
    "a guardian is told of a live enrollment that does not name them": Story(
        GUARDED,
        [
            Interrupted(phone.renew(), "relay/enroll", Fate.ARRIVES_AFTER_CRASH),
            guardian.look_at_ward(),
            Refused(stranger.erase_ward(), NotAuthorisedError),
            Fails(guardian.erase_ward(), NotAuthorisedError),
            oracle.confirm(bank=False, search=False),
        ],
    ),
    # Backups and second devices
    "a backup from before a renewal shows the voice, and erases it": Story(
        [*BACKED_UP, phone.renew()],
        [spare.restore(), Refused(spare.enroll(), InputError), spare.look(), spare.erase()],
    ),
    "a second device follows a renewal, and a cancelled one after it": Story(
        [*BACKED_UP, spare.restore(), oracle.open_account(), phone.renew()],
        [Interrupted(phone.renew(), "confirm", Fate.LOST), spare.verify(), oracle.find_account()],
    ),
    "each client follows the other's renewals": Story(
        [*GUARDED, phone.back_up(), laptop.restore()],
        [laptop.renew(), phone.grant(service=CLINIC), phone.renew(), laptop.revoke(service=BANK)],
    ),
    "an erase covers every key that the name has had": Story(
        [*BACKED_UP, phone.erase(), phone.enroll(), phone.back_up()],
        [spare.restore(), spare.restore(backup=0), spare.look(), spare.erase()],
    ),
    "being a guardian does not block restoring one's own backup": Story(
        [*BACKED_UP, phone.enroll(name="bob"), phone.appoint(name="bob", who="spare")],
        [spare.restore(), spare.verify(), spare.erase_ward(name="bob")],
    ),
    "nor does restoring a guardian's backup, before or after one's own": Story(
        [phone.enroll(name="bob"), phone.appoint(name="bob"), guardian.back_up(), *BACKED_UP],
        [
            spare.restore(backup=0),
            spare.restore(backup=1),
            laptop.restore(backup=1),
            laptop.restore(backup=0),
            spare.verify(),
            laptop.verify(),
            spare.revoke_ward(name="bob"),
            laptop.erase_ward(name="bob"),
        ],
    ),
    "a name is the same however its accents are typed": Story(
        [phone.enroll(name=ZOE_DECOMPOSED), phone.back_up(), laptop.restore()],
        [
            Refused(phone.enroll(name=ZOE), InputError),
            laptop.revoke(name=ZOE),
            phone.erase(name=ZOE_DECOMPOSED),
        ],
    ),
    # Renewals that are interrupted, or race
    "a renewal reloaded at its confirmation leaves nothing to be found": Story(
        [*ENROLLED, oracle.open_account()],
        [Interrupted(phone.renew(), "confirm", Fate.CRASH), phone.stop_searching(), oracle.find_account()],
    ),
    "a renewal killed before its last step is erased from another device": Story(
        [*BACKED_UP, laptop.restore()], [Interrupted(phone.renew(), "erasures", Fate.CRASH), laptop.erase()]
    ),
    "a renewal killed once it is anchored is finished by another device": Story(
        EVERYTHING,
        [
            Interrupted(laptop.renew(), "relay/enroll", Fate.ARRIVES_AFTER_CRASH),
            phone.look(),
            oracle.find_account(),
        ],
    ),
    "so is one of a voice that no service heard": Story(
        [phone.enroll(witnessed=False), phone.back_up(), laptop.restore()],
        [Interrupted(phone.renew(), "relay/grant", Fate.CRASH), laptop.look()],
    ),
    "a suspended service that keepers do not list holds up neither a renewal nor a guardian": Story(
        [*GUARDED, phone.grant(service=CLINIC), oracle.suspend(service=CLINIC)],
        [phone.renew(), guardian.revoke_ward(service=CLINIC)],
    ),
    "a revoke early in a renewal wins": Story(
        ENROLLED, [Interrupted(phone.renew(), "deals", Fate.DELAYED, [tab.revoke()])]
    ),
    "an erase early in a renewal wins": Story(
        ENROLLED, [Interrupted(phone.renew(), "relay/enroll", Fate.DELAYED, [tab.erase()])]
    ),
    "a revoke wins over a renewal's grant that arrives after its device has died": Story(
        [*BACKED_UP, spare.restore()],
        [Interrupted(phone.renew(), "relay/grant", Fate.ARRIVES_AFTER_CRASH, [spare.revoke()])],
    ),
    "so does a revoke that is made again after its own device died": Story(
        [*BACKED_UP, spare.restore()],
        [Interrupted(phone.renew(), "relay/grant", Fate.ARRIVES_AFTER_CRASH, [CUT_REVOKE, spare.revoke()])],
    ),
    "even if the renewal was finished in between": Story(
        [*BACKED_UP, spare.restore()],
        [
            Interrupted(
                phone.renew(),
                "relay/grant",
                Fate.ARRIVES_AFTER_CRASH,
                [CUT_REVOKE, spare.look(), spare.revoke()],
            )
        ],
    ),
    "so does stopping searches": Story(
        [*BACKED_UP, spare.restore()],
        [Interrupted(phone.renew(), "relay/grant", Fate.ARRIVES_AFTER_CRASH, [spare.stop_searching()])],
    ),
    "so does a guardian's revoke": Story(
        GUARDED,
        [Interrupted(phone.renew(), "relay/grant", Fate.ARRIVES_AFTER_CRASH, [guardian.revoke_ward()])],
    ),
    "and its approval does not let that grant in": Story(
        GUARDED,
        [
            Interrupted(
                phone.renew(),
                "relay/grant",
                Fate.ARRIVES_AFTER_CRASH,
                [guardian.revoke_ward(), guardian.approve()],
            )
        ],
    ),
    "a consent that a renewal left out can be granted again, on a device that did not see it": Story(
        [*BACKED_UP, laptop.restore(), laptop.revoke(), laptop.renew(), laptop.renew()],
        [phone.look(), phone.grant()],
    ),
    "and has the terms that it had": Story(
        [*BACKED_UP, phone.grant_on_chain(hourly_limit=5), phone.revoke(), phone.renew()],
        [phone.grant(search=None), oracle.read_terms(hourly_limit=5)],
    ),
    "an erase that nobody relayed is not undone by a renewal that arrives later": Story(
        [*GUARDED, phone.back_up(), spare.restore()],
        [
            Interrupted(
                spare.renew(),
                "relay/enroll",
                Fate.ARRIVES_AFTER_CRASH,
                [Interrupted(phone.erase(), "relay/erase", Fate.LOST), oracle.confirm(live=False)],
            )
        ],
    ),
    "an erase that a whole renewal overtakes still holds": Story(
        [*BACKED_UP, laptop.restore()],
        [Interrupted(phone.erase(), "erasures", Fate.DELAYED, [laptop.renew()])],
    ),
    "two renewals at once leave one enrollment": Story(
        [*GUARDED, phone.back_up(), laptop.restore()],
        [Interrupted(phone.renew(), "relay/enroll", Fate.DELAYED, [laptop.renew()])],
    ),
    "which has the account, though the other was confirmed later": Story(
        [*BACKED_UP, laptop.restore(), oracle.open_account()],
        [Interrupted(phone.renew(), "relay/enroll", Fate.DELAYED, [laptop.renew()]), oracle.find_account()],
    ),
    "they keep the guardian, though the device that tidies up dies": Story(
        [*GUARDED, phone.back_up(), laptop.restore(), spare.restore()],
        [
            Interrupted(
                laptop.renew(),
                "relay/enroll",
                Fate.ARRIVES_AFTER_CRASH,
                [Interrupted(spare.renew(), "relay/appoint", Fate.CRASH)],
            ),
            Interrupted(phone.renew(), "erasures 2", Fate.CRASH),
        ],
    ),
    "of two enrolls of one name at once, one is refused": Story(
        [],
        [Interrupted(phone.enroll(), "deals", Fate.DELAYED, [Tries(tab.enroll())]), oracle.count_enrolls()],
    ),
    # Faults on the way
    "a full disk stops no withdrawal": Story(
        [*ENROLLED, phone.grant(service=CLINIC), phone.back_up(), laptop.restore(), laptop.renew()],
        [
            phone.fill_disk(),
            phone.stop_searching(),
            phone.revoke(service=CLINIC),
            phone.erase(),
            phone.free_disk(),
        ],
    ),
    "a revoke that nobody relayed shows, and can be granted again": Story(
        ENROLLED,
        [
            Interrupted(phone.revoke(), "relay/revoke", Fate.LOST),
            oracle.confirm(bank=False, search=False),
            phone.look(),
            phone.grant(search=True),
        ],
    ),
    "another device's renewal does not undo a revoke that nobody relayed": Story(
        [*BACKED_UP, spare.restore()],
        [
            Interrupted(phone.revoke(), "relay/revoke", Fate.LOST),
            oracle.confirm(bank=False, search=False),
            spare.renew(),
        ],
    ),
    "stopping searches does not undo a revoke": Story(
        [*BACKED_UP, laptop.restore()],
        [
            Interrupted(phone.stop_searching(), "relay/grant", Fate.DELAYED, [laptop.revoke()]),
            phone.stop_searching(),
        ],
    ),
    "a grant does not try again over a revoke": Story(
        [*BACKED_UP, laptop.restore()],
        [
            Interrupted(phone.grant(), "relay/grant", Fate.SLOW_REPLY, [laptop.revoke()]),
            oracle.confirm(bank=False),
        ],
    ),
    "nor over stopping searches": Story(
        [*BACKED_UP, laptop.restore()],
        [
            Interrupted(phone.grant(search=True), "relay/grant", Fate.DELAYED, [laptop.stop_searching()]),
            oracle.confirm(search=False),
        ],
    ),
    "granting a revoked consent again does not bring back searching": Story(
        ENROLLED, [phone.revoke(), phone.stop_searching(), phone.grant(search=None)]
    ),
    "a keeper who says that all is withdrawn costs the holder nothing": Story(
        [*GUARDED, phone.hear_a_liar(withdrawn=True)], [phone.look(), phone.renew()]
    ),
    "a keeper who says that nothing is brings nothing back, and ends no renewal": Story(
        [*BACKED_UP, spare.restore(), spare.hear_a_liar(withdrawn=False), phone.hear_a_liar(withdrawn=False)],
        [
            Interrupted(phone.revoke(), "relay/revoke", Fate.LOST),
            oracle.confirm(bank=False, search=False),
            spare.renew(),
        ],
    ),
    # Several names under one outside signer
    "a guardian of two names under one signer withdraws only the one": Story(
        TWO_NAMES,
        [phone.renew(), guardian.revoke_ward(), phone.renew(name="bob"), guardian.erase_ward()],
        "outside signer",
    ),
    "an old backup tells a signer's names apart": Story(
        [*TWO_NAMES, phone.renew(), phone.renew(name="bob")],
        [laptop.restore(), laptop.stop_searching(name="bob"), laptop.erase()],
        "outside signer",
    ),
    "a guardian of one of a signer's names is told of the other, and leaves it alone": Story(
        [phone.enroll(name="bob"), *GUARDED],
        [guardian.look_at_ward(), guardian.erase_ward()],
        "outside signer",
    ),
}

ENROLLING = ["deals", "manifests", "relay/enroll", "relay/grant"]
RENEWING = [
    *ENROLLING,
    *("confirm", "accounts/renew", "relay/appoint", "relay/grant 2", "erasures", "relay/erase", "erasures 2"),
]
"""Every point of a renewal of EVERYTHING, in no order. A test holds both lists to what the clients send."""
WITHDRAWING = [
    (phone.revoke(), ["revocations", "relay/revoke"]),
    (phone.stop_searching(), ["relay/grant"]),
    (phone.erase(), ["erasures", "relay/erase"]),
    (guardian.revoke_ward(), ["revocations", "relay/revoke"]),
    (guardian.erase_ward(), ["erasures", "relay/erase"]),
]
CUTS = [Fate.LOST, Fate.REPLY_LOST, Fate.CRASH, Fate.ARRIVES_AFTER_CRASH]
RACES = [Fate.DELAYED, Fate.SLOW_REPLY, Fate.ARRIVES_AFTER_CRASH]


def at_every_point():
    """Too many for every run, so a short one takes a sample."""
    for point, fate, looker in product(RENEWING, CUTS, [phone, laptop]):
        yield Story(
            EVERYTHING, [Interrupted(phone.renew(), point, fate), looker.look(), oracle.find_account()]
        )
    # A guardian is refused while the new enrollment does not name them yet.
    rivals = [laptop.revoke(), tab.revoke(service=BANK), laptop.stop_searching(), laptop.erase()]
    rivals += [Tries(guardian.revoke_ward()), Tries(guardian.erase_ward()), Tries(laptop.renew())]
    for point, fate, rival in product(RENEWING, RACES, rivals):
        yield Story(EVERYTHING, [Interrupted(phone.renew(), point, fate, [rival])])
    for (withdrawal, points), fate in product(WITHDRAWING, RACES):
        for point in points:
            yield Story(EVERYTHING, [Interrupted(withdrawal, point, fate, [Tries(laptop.renew())])])
    for point, fate in product(ENROLLING, CUTS):
        yield Story([], [Interrupted(phone.enroll(), point, fate), Tries(phone.enroll())])
    for point in ENROLLING:
        yield Story(
            [],
            [Interrupted(phone.enroll(), point, Fate.DELAYED, [Tries(tab.enroll())]), oracle.count_enrolls()],
        )
