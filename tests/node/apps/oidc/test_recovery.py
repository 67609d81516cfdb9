"""A recovery code moves one account to one enrollment, and an enrollment that lost its account is told so."""

from testkit.site import Holder, Visitor
from tests.node.apps.oidc.test_accounts import events, refusal


def attempts(site, holder):
    site.rig.quiet()
    audit = ["verifier", "audit", str(site.folder), "--network", str(site.rig.network_file)]
    return sum(row["enrollment"] == holder.enrollment for row in site.command(*audit)["receipts"])


def test_the_account_moves_before_the_first_sign_in_from_whichever_browser(
    site, application, holder, visitor, alice, mallory
):
    subject, new, browser = visitor.claims(application)["sub"], Holder(site, alice), Visitor(site)
    code, proof = site.code("recover", subject), browser.key_proof(new)
    assert browser.post("standing", **proof).json() == {"recovered": False, "replaced": None}

    assert browser.post("recover", code=code, **proof).json() == {"replaced": holder.enrollment}
    assert browser.post("standing", **proof).json() == {"recovered": True, "replaced": None}
    assert browser.context()["session"] is visitor.context()["session"] is None
    assert events(site, subject)[-1] == ("recovered", "support")
    assert "mistyped" in refusal(
        browser.post("recover", code=code, **browser.key_proof(Holder(site, mallory)))
    )

    elsewhere = Visitor(site)
    elsewhere.type_code(new, site.code("admit", subject)).raise_for_status()
    assert elsewhere.claims(application)["sub"] == subject


def test_only_a_browser_with_the_key_can_recover_or_read_a_standing(site, holder, visitor, alice):
    code, new, browser = site.code("recover", holder.enrollment), Holder(site, alice), Visitor(site)
    for path, more in (("recover", {"code": code}), ("standing", {})):
        assert "needs the key" in refusal(
            browser.post(path, **more, **browser.key_proof(new, key=holder.key))
        )
        assert "another browser" in refusal(browser.post(path, **more, **visitor.key_proof(new)))

    site.driver.client.erase(new.key, new.enrollment, site.driver.key.address)
    assert "erased" in refusal(browser.post("recover", code=code, **browser.key_proof(new)))
    assert browser.post("recovery", code=code).is_success


def test_a_code_that_cannot_work_is_refused_before_any_attempt(site, holder, visitor, alice, mallory):
    stale, code = (site.code("recover", holder.enrollment) for _ in range(2))
    new, other, browser = Holder(site, alice), Holder(site, mallory), Visitor(site)
    assert "used or expired" in refusal(browser.speak(new, recovery_code=stale))

    browser.speak(other).raise_for_status()
    assert "already belongs" in refusal(browser.speak(other, recovery_code=code))
    assert "already belongs" in refusal(browser.post("recover", code=code, **browser.key_proof(other)))
    assert (attempts(site, new), attempts(site, other)) == (0, 1)


def test_a_replaced_enrollment_is_refused_before_any_attempt_and_only_its_holder_learns_why(
    site, holder, visitor, alice
):
    browser, before = Visitor(site), site.rig.clock()
    code = site.code("recover", holder.enrollment)
    browser.post("recover", code=code, **browser.key_proof(Holder(site, alice))).raise_for_status()

    replaced = visitor.post("standing", **visitor.key_proof(holder)).json()["replaced"]
    assert replaced["by_recovery"] and before <= replaced["time"] <= site.rig.clock()
    assert "replaced" in refusal(visitor.speak(holder))
    assert attempts(site, holder) == 1

    forged = holder.attempt(browser.action(), key=site.driver.holder())
    for voice in (forged, forged | {"holder_signature": None}):
        assert "replaced" not in refusal(browser.post("voice", voice=voice))
