import pytest

from testkit.site import Holder, Visitor, replica_of


def test_only_the_page_itself_can_act_for_a_browser(site):
    visitor, other = Visitor(site), Visitor(site)
    for headers in (
        {"x-csrf-token": ""},
        {"x-csrf-token": other.http.headers["x-csrf-token"]},
        {"sec-fetch-site": "same-site"},
    ):
        assert visitor.http.post("/web/sign-out", headers=headers).status_code == 403
    assert visitor.post("sign-out").status_code == 200

    elsewhere = visitor.http.get("/web/context", headers={"origin": "http://127.0.0.1:1"})
    assert "access-control-allow-origin" not in elsewhere.headers


def test_over_tls_cookies_are_bound_to_the_host_and_hidden_from_scripts(site, tmp_path):
    (card,) = site.rig.network.verifiers
    network = site.rig.network.model_copy(
        update={"verifiers": (card.model_copy(update={"url": "https://id.example"}),)}
    )
    with replica_of(site, tmp_path, network) as secure:
        response = secure.http.get("/web/context")
    cookie, *flags = response.headers["set-cookie"].split("; ")

    assert cookie.startswith("__Host-") and set(flags) == {"HttpOnly", "Path=/", "SameSite=lax", "Secure"}
    assert response.json()["issuer"] == "https://id.example"
    assert "strict-transport-security" in response.headers


@pytest.mark.parametrize("path", ["/", "/docs", "/keepers/1/docs", "/static/mark.svg", "/nowhere"])
def test_everything_on_the_origin_has_a_strict_policy(site, path):
    policy = site.http.get(path).headers["content-security-policy"]
    assert "default-src 'none'" in policy and "frame-ancestors 'none'" in policy
    assert "unsafe" not in policy and "*" not in policy


def test_a_stranger_at_the_same_address_uses_up_only_their_own_allowance(site, alice, tmp_path):
    with replica_of(site, tmp_path, page_requests_per_hour=5, openid_requests_per_hour=2) as strict:
        site.rig.advance(3600 - site.rig.clock() % 3600, jobs=False)  # Allowances start again on the hour.
        holder, regular, stranger = Holder(strict, alice), Visitor(strict), Visitor(strict)
        regular.speak(holder).raise_for_status()

        assert [stranger.post("recovery", code="guess").status_code for _ in range(2)] == [403, 429]
        assert strict.http.get("/authorize").status_code == 429
        stranger.http.cookies.set("voxseal-known", "someone.else")
        assert stranger.post("recovery", code="guess").status_code == 429
        assert regular.speak(holder).json()["accepted"]
        assert [strict.http.post("/token").status_code for _ in range(3)] == [400, 400, 429]
