"""Whose fragments a keeper takes, serves and destroys."""

import os

import pytest

from testkit.insiders import FREE_SPEECH, fresh, unit
from voxseal import NotAuthorisedError, UnavailableError
from voxseal_node.holder.client import MESSAGE_SECONDS
from voxseal_node.protocol.attempts import Outcome
from voxseal_node.protocol.cids import cid_for, digest_of
from voxseal_node.protocol.consent import Erase, Erasure
from voxseal_node.protocol.enrollment import Enroll, Filing, SignedEnroll, Stored, seal_shares
from voxseal_node.protocol.signing import Key
from voxseal_node.transport import endpoints

VOICE = unit(1)


def keys_held(embedded, enrollment):
    return sum(keeper.vault.get(enrollment) is not None for keeper in embedded.keepers)


def dealt_for(insiders, account, dealer=None):
    deal = insiders.client.new_deal(account.address, dealer or account.address)
    return deal, insiders.client.keepers.deal(VOICE, deal)


def test_a_share_sealed_for_one_holder_or_keeper_cannot_be_claimed_by_another(insiders):
    alice, mallory = insiders.holder(), insiders.holder()
    deal = insiders.client.new_deal(alice.address, alice.address)
    deposit = seal_shares(VOICE, deal, insiders.committee, insiders.domain)[0]
    claimed = deposit.model_copy(update={"deal": deal.model_copy(update={"holder": mallory.address})})
    for place, message in ((0, claimed), (1, deposit)):
        with pytest.raises(NotAuthorisedError, match="not sealed to this keeper for this enrollment"):
            insiders.keeper(place).call(endpoints.DEPOSIT, message)
    insiders.keeper(0).call(endpoints.DEPOSIT, deposit)
    with pytest.raises(NotAuthorisedError, match="is taken"):
        insiders.keeper(0).call(endpoints.DEPOSIT, deposit)


def test_another_persons_manifest_is_refused_when_filed_and_when_anchored_anyway(insiders, embedded):
    client, verifier, mallory = insiders.client, insiders.key.address, insiders.holder()
    _, victim = insiders.enroll(VOICE)
    manifest = embedded.copies_of(cid_for(client.ledger.enrollment(victim).manifest))[0]
    deal, dealt = dealt_for(insiders, mallory)
    message = Enroll(
        **deal.model_dump(exclude={"dealer"}), manifest=digest_of(manifest), expiry=client.now() + 9999
    )
    signed = SignedEnroll(message=message, signature=mallory.sign(message))
    with pytest.raises(NotAuthorisedError, match="another enrollment"):
        insiders.keeper(0).call(
            endpoints.FILE_MANIFEST, Filing(enroll=signed, manifest=manifest, neighbour=dealt.ciphertexts[1])
        )

    client.verifiers[verifier].call(endpoints.RELAY_ENROLL, signed)
    client.grant(mallory, deal.enrollment, verifier, FREE_SPEECH, message.expiry)
    with pytest.raises(NotAuthorisedError, match="not the one that this keeper was given"):
        insiders.check(mallory, deal.enrollment, VOICE)


def test_only_the_holder_can_file_a_manifest(insiders):
    deal, dealt = dealt_for(insiders, insiders.holder())
    with pytest.raises(NotAuthorisedError, match="holder did not sign"):
        insiders.client.anchor(
            insiders.holder(), deal, dealt, insiders.client.now() + 9999, insiders.key.address
        )


def test_a_dealer_cannot_pick_its_own_keeper_or_swap_a_fragment(insiders):
    account, own = insiders.holder(), Key(os.urandom(32))
    deal, dealt = dealt_for(insiders, account)
    first, *rest = dealt.manifest.fragments
    signature = own.sign(Stored(deal=deal.digest(insiders.domain), cid=first.cid).digest(insiders.domain))
    for change in (
        {"keeper": own.address, "signature": signature},
        {"cid": rest[0].cid},
        {"keys_hash": fresh()},
    ):
        manifest = dealt.manifest.model_copy(update={"fragments": (first.model_copy(update=change), *rest)})
        with pytest.raises(NotAuthorisedError, match="not those of the network file"):
            insiders.client.anchor(
                account, deal, dealt.model_copy(update={"manifest": manifest}), 0, own.address
            )
    with pytest.raises(NotAuthorisedError, match="does not match its CID"):
        insiders.client.anchor(
            account, deal, dealt.model_copy(update={"ciphertexts": (b"x",) * 5}), 0, own.address
        )


def test_a_holder_cannot_claim_that_a_verifier_witnessed_them(insiders):
    account = insiders.holder()
    deal, dealt = dealt_for(insiders, account, dealer=insiders.key.address)
    with pytest.raises(NotAuthorisedError, match="dealer who did not sign"):
        insiders.client.anchor(account, deal, dealt, 0, insiders.key.address)


def test_a_tampered_fragment_is_refused_and_the_other_keepers_decide(insiders, embedded):
    account, enrollment = insiders.enroll(VOICE)
    with embedded.keepers[0].context.database.connection() as connection:
        cid = connection.row("SELECT cid FROM fragments WHERE enrollment = :id", id=enrollment).cid
    block = embedded.keepers[0].blocks.folder / cid
    block.write_bytes(block.read_bytes()[:-1] + bytes([block.read_bytes()[-1] ^ 1]))

    with pytest.raises(UnavailableError, match="damaged"):
        insiders.check(account, enrollment, VOICE)
    requests = insiders.requests(insiders.heard(account, enrollment), VOICE)
    assert (
        embedded.verifier.rounds.check(insiders.committee, requests)[0].decision.outcome is Outcome.ACCEPTED
    )


def test_orphans_are_collected_after_their_deadline_and_enrollments_after_their_expiry(insiders, embedded):
    orphan, dealt = dealt_for(insiders, insiders.holder())
    account, enrollment = insiders.enroll(
        VOICE, seconds=MESSAGE_SECONDS + 100, consent_seconds=MESSAGE_SECONDS + 100
    )
    embedded.advance(MESSAGE_SECONDS)
    assert keys_held(embedded, orphan.enrollment) == 5
    embedded.advance(1)
    assert keys_held(embedded, orphan.enrollment) == 0 and not embedded.copies_of(
        dealt.manifest.fragments[0].cid
    )
    assert insiders.check(account, enrollment, VOICE) is Outcome.ACCEPTED
    embedded.advance(100)
    assert keys_held(embedded, enrollment) == 0


def test_an_erase_that_nobody_relays_stops_service_at_once_and_destroys_the_key_later(insiders, embedded):
    account, enrollment = insiders.enroll(VOICE)
    message = Erase(enrollment=enrollment, deadline=insiders.client.now() + 10)
    stranger = insiders.holder()
    with pytest.raises(NotAuthorisedError, match="only the holder"):
        insiders.keeper(0).call(
            endpoints.ERASE,
            Erasure(message=message, signer=stranger.address, signature=stranger.sign(message)),
        )

    erasure = Erasure(message=message, signer=account.address, signature=account.sign(message))
    assert not insiders.keeper(0).call(endpoints.ERASE, erasure).destroyed
    with pytest.raises(NotAuthorisedError, match="erased"):
        insiders.check(account, enrollment, VOICE)
    embedded.advance(11)
    assert keys_held(embedded, enrollment) == 4


def test_a_keeper_that_was_down_learns_of_an_erase_from_the_chain(insiders, embedded):
    account, enrollment = insiders.enroll(VOICE)
    with embedded.keepers_down(3):
        insiders.client.erase(account, enrollment, insiders.key.address)
    assert keys_held(embedded, enrollment) == 1
    embedded.advance(0)
    assert keys_held(embedded, enrollment) == 0


def test_a_block_that_every_store_lost_is_pinned_again_from_the_keepers_own_copy(embedded, insiders):
    account, enrollment = insiders.enroll(unit(7))
    with embedded.keepers[0].context.database.connection() as connection:
        (cid,) = connection.row("SELECT cid FROM fragments WHERE enrollment = :id", id=enrollment)
    for keeper in embedded.keepers:
        keeper.blocks.remove(cid)
    assert insiders.check(account, enrollment, unit(7)) is Outcome.ACCEPTED
    assert len(embedded.copies_of(cid)) == 1
