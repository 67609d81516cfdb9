"""The service API says "erased" only when no enrollment of that customer is left, or can still appear."""

import pytest

from voxseal import NotAuthorisedError, UnavailableError
from voxseal_node.apps.customers.enrollments import SETTLED_SECONDS
from voxseal_node.apps.customers.messages import IdentifyRequest
from voxseal_node.holder.client import Client


@pytest.fixture
def hosted(rig):
    return rig.verifier.hosted_wallet


@pytest.fixture
def live(hosted, customer):
    """For each enrollment that the customer has begun, whether it is live."""
    return lambda: [hosted.client.is_live(h.enrollment) for h in hosted.enrollments.history(customer.name)]


@pytest.fixture
def stuck(monkeypatch):
    """Erasing these enrollments fails, as if the chain were down just then."""
    enrollments, erase = set(), Client.erase

    def unless_stuck(client, account, enrollment, *more, **options):
        if enrollment in enrollments:
            raise UnavailableError("the chain is down")
        return erase(client, account, enrollment, *more, **options)

    monkeypatch.setattr(Client, "erase", unless_stuck)
    return enrollments


def test_an_erasure_that_overtakes_a_replacement_is_not_reported_until_that_is_erased_too(
    customer, alice, live, monkeypatch
):
    def overtaken(*arguments):
        monkeypatch.undo()
        reported.append(customer.erase()["status"])
        Client.anchor(*arguments)
        reported.append(customer.status()["status"])

    reported = []
    customer.enroll(alice.enrollment[:1])
    monkeypatch.setattr(Client, "anchor", overtaken)
    with pytest.raises(UnavailableError, match="another request"):
        customer.enroll(alice.enrollment[1:2], replace=True)
    assert reported == ["erasing", "erasing"]
    assert (customer.status()["status"], live()) == ("erased", [False, False])


def test_a_request_that_a_replacement_overtakes_does_not_report_an_erasure(
    hosted, customer, alice, monkeypatch
):
    def overtaken(name):
        found = latest(name)
        monkeypatch.undo()
        customer.enroll(alice.enrollment[:1], replace=True, free_speech=True)
        return found

    latest = hosted.enrollments.latest
    customer.enroll(alice.enrollment[:1], free_speech=True)
    monkeypatch.setattr(hosted.enrollments, "latest", overtaken)
    assert customer.status()["status"] == "enrolled"
    monkeypatch.setattr(hosted.enrollments, "latest", overtaken)
    with pytest.raises(UnavailableError, match="another request"):
        customer.verify(alice.probes[0])


def test_a_replacement_whose_relay_was_cut_counts_until_it_can_no_longer_arrive(
    rig, customer, alice, monkeypatch
):
    def cut(*_):
        raise UnavailableError("the transaction is not mined yet")

    customer.enroll(alice.enrollment[:1])
    monkeypatch.setattr(rig.verifier.relay, "enroll", cut)
    with pytest.raises(UnavailableError, match="not mined"):
        customer.enroll(alice.enrollment[1:2], replace=True)
    assert customer.erase()["status"] == "erasing"
    rig.advance(SETTLED_SECONDS + 1)
    rig.until(lambda: customer.status()["status"] == "erased")


def test_an_enrollment_that_cannot_be_erased_now_holds_up_no_other(
    rig, customer, customers, alice, live, stuck
):
    stuck.add(customer.enroll(alice.enrollment[:1])["enrollment"])
    customer.enroll(alice.enrollment[1:2], replace=True)
    with pytest.raises(UnavailableError, match="down"):
        customer.erase()
    assert (customer.status()["status"], live()) == ("erasing", [True, False])

    rig.advance(1, jobs=False)
    stuck.add(behind := (other := customers()).enroll(alice.enrollment[:1])["enrollment"])
    with pytest.raises(UnavailableError, match="down"):
        other.erase()
    stuck.remove(behind)
    rig.advance(SETTLED_SECONDS + 1)
    rig.until(lambda: other.status()["status"] == "erased")

    stuck.clear()
    rig.until(lambda: customer.status()["status"] == "erased")
    assert live() == [False, False]


def test_losing_a_race_to_erase_the_old_enrollment_does_not_spare_the_new_one(
    customer, alice, live, stuck, monkeypatch
):
    def beaten(*arguments, **options):
        monkeypatch.undo()
        Client.erase(*arguments, **options)
        raise NotAuthorisedError("this enrollment was erased; enroll again to be verified")

    stuck.add(customer.enroll(alice.enrollment[:1])["enrollment"])
    customer.enroll(alice.enrollment[1:2], replace=True)
    monkeypatch.setattr(Client, "erase", beaten)
    assert (customer.erase()["status"], live()) == ("erased", [False, False])


def test_a_search_never_names_an_enrollment_that_was_replaced(hosted, customer, mallory, live, stuck):
    search = IdentifyRequest(audio=mallory.enrollment[2].read_bytes())
    stuck.add(old := customer.enroll(mallory.enrollment[:2], identify=True)["enrollment"])
    assert hosted.identify(search).enrollment == old
    assert not customer.enroll(mallory.enrollment[:1], replace=True)["identify"]

    with pytest.raises(UnavailableError, match="down"):
        hosted.identify(search)
    stuck.clear()
    with pytest.raises(UnavailableError, match="search again"):
        hosted.identify(search)
    assert hosted.identify(search).enrollment != old
    assert live() == [False, True]
