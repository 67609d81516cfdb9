from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from testkit.driver import FREE_SPEECH
from testkit.site import CALLBACK, PKCE, Application, Holder, Visitor, answer_in
from voxseal_node.apps.oidc.grant import CODE_SECONDS, TOKEN_SECONDS
from voxseal_node.apps.oidc.sessions import SESSION_SECONDS


def userinfo(site, token):
    return site.http.get("/userinfo", headers={"authorization": f"Bearer {token}"})


def test_tokens_state_the_issuer_and_the_factors_that_were_checked(site, application, visitor):
    answer = visitor.authorize(application.request(nonce="n"))
    claims = application.claims(answer["code"])

    assert (answer["state"], answer["iss"]) == ("a state & more", site.url)
    assert site.http.get("/.well-known/openid-configuration").json()["issuer"] == claims["iss"] == site.url
    assert (claims["aud"], claims["nonce"]) == (application.id, "n")
    assert (claims["acr"], claims["amr"]) == ("urn:voxseal:acr:key-voice", ["swk", "vbm", "mfa"])
    assert (claims["voice_checked"], claims["renewal_due"]) == (True, False)


def test_each_application_sees_a_stable_subject_of_its_own(site, application, visitor):
    subject = visitor.claims(application)["sub"]
    assert visitor.claims(application)["sub"] == subject
    assert visitor.claims(Application(site))["sub"] != subject
    assert visitor.claims(Application(site, "--same-subjects-as", application.id))["sub"] == subject


@pytest.mark.parametrize(
    "change",
    [
        {"redirect_uri": CALLBACK + "/"},
        {"redirect_uri": CALLBACK + "?next=1"},
        {"redirect_uri": CALLBACK.upper()},
        {"redirect_uri": None},
        {"client_id": "unknown"},
        {"client_id": "\0"},
        {"state": "s" * 9000},
        {"response_mode": "form_post", "prompt": "none"},
    ],
)
def test_nobody_is_redirected_to_an_address_that_was_not_registered_exactly(site, application, change):
    response = site.http.get(f"/authorize?{application.request(**change)}")
    assert (response.status_code, response.headers.get("location")) == (400, None)


@pytest.mark.parametrize(
    ("change", "error"),
    [
        ({"code_challenge": None, "code_challenge_method": None}, "invalid_request"),
        ({"code_challenge_method": "plain"}, "invalid_request"),
        ({"code_challenge_method": None}, "invalid_request"),
        ({"response_type": "token"}, "unsupported_response_type"),
        ({"scope": "profile"}, "invalid_scope"),
        ({"max_age": "soon"}, "invalid_request"),
        ({"id_token_hint": "WyJhbGciXQ.e30.AA"}, "invalid_request"),  # Its header is ["alg"].
        ({"prompt": "none login"}, "invalid_request"),
        ({"prompt": "none"}, "login_required"),
        ({"request_uri": "urn:example"}, "request_uri_not_supported"),
    ],
)
def test_a_request_that_cannot_be_served_returns_its_error_to_the_application(
    site, application, change, error
):
    answer = Visitor(site).authorize(application.request(**change))
    assert (answer["error"], answer["state"]) == (error, "a state & more")


def test_no_value_of_any_parameter_makes_the_provider_fail(site, application, visitor):
    names = [
        "state",
        "nonce",
        "scope",
        "prompt",
        "max_age",
        "id_token_hint",
        "acr_values",
        "response_type",
        "code_challenge",
        "claims",
    ]

    @settings(max_examples=40)
    @given(
        st.sampled_from(names), st.text(max_size=20) | st.sampled_from(["a.b.c", "e30.e30.", '"', "9" * 5000])
    )
    def send(name, value):
        assert visitor.http.get(f"/authorize?{application.request(**{name: value})}").status_code < 500
        assert application.exchange(value, code_verifier=value).status_code == 400

    send()


def test_a_request_may_be_posted_or_declined(site, application):
    request = application.request()
    posted = site.http.post("/authorize", content=request, follow_redirects=True)
    assert (posted.status_code, answer_in(str(posted.url))) == (200, answer_in(f"?{request}"))
    assert (
        answer_in(Visitor(site).post("decline", request=request).json()["location"])["error"]
        == "access_denied"
    )


def test_a_code_needs_its_own_client_secret_verifier_and_address(site, application, visitor):
    code = visitor.authorize(application.request())["code"]
    for change, error in [
        ({"client_secret": "wrong"}, "invalid_client"),
        ({"client_secret": None}, "invalid_client"),
        ({"code_verifier": "w" * 43}, "invalid_grant"),
        ({"code_verifier": None}, "invalid_request"),
        ({"redirect_uri": CALLBACK + "/"}, "invalid_grant"),
    ]:
        assert application.exchange(code, **change).json()["error"] == error
    assert Application(site).exchange(code).json()["error"] == "invalid_grant"
    assert application.exchange(code).status_code == 200


def test_a_repeated_or_overlong_parameter_is_an_invalid_request_and_an_empty_one_is_left_out(
    site, application, visitor
):
    request = application.request()
    assert visitor.http.get(f"/authorize?{request}&max_age=9&max_age=0").status_code == 400
    assert site.http.post("/authorize", content=f"{request}&x={'%41' * 3000}&max_age=0").status_code == 422
    code = visitor.authorize(f"{request}&max_age=&prompt=&id_token_hint=&request_uri=&response_mode=")["code"]
    for change in ({"code_verifier": [PKCE, PKCE]}, {"padding": "x" * 9000}):
        refused = application.exchange(code, **change)
        assert (refused.status_code, refused.json()["error"]) == (400, "invalid_request")


def test_credentials_travel_in_headers_as_oauth_says(site, application, visitor):
    def exchange(secret):
        form = {
            "grant_type": "authorization_code",
            "code": code,
            "redirect_uri": CALLBACK,
            "code_verifier": PKCE,
        }
        return site.http.post("/token", data=form, auth=(application.id, secret))

    code = visitor.authorize(application.request())["code"]
    refused, granted = exchange("wrong"), exchange(application.secret)
    assert (refused.status_code, refused.headers["www-authenticate"][:5]) == (401, "Basic")
    assert (granted.headers["cache-control"], granted.headers["pragma"]) == ("no-store", "no-cache")

    token = granted.json()["access_token"]
    header, body = {"authorization": f"bearer  {token}"}, {"access_token": token}
    assert site.http.post("/userinfo", headers=header).status_code == 200
    assert site.http.post("/userinfo", headers=header, data=body).status_code == 400
    assert site.http.request("GET", "/userinfo", data=body).headers["www-authenticate"] == "Bearer"


def test_a_public_client_needs_only_pkce(site, visitor):
    public = Application(site, "--public")
    assert public.secret is None
    assert visitor.claims(public)["aud"] == public.id


def test_a_code_works_once_and_a_second_use_revokes_its_token(site, application, visitor):
    code = visitor.authorize(application.request())["code"]
    with ThreadPoolExecutor(4) as threads:
        (won,) = [reply for reply in threads.map(application.exchange, [code] * 4) if reply.is_success]
    assert userinfo(site, won.json()["access_token"]).status_code == 401


def test_codes_tokens_and_sessions_expire(site, application, visitor):
    late, code = (visitor.authorize(application.request())["code"] for _ in range(2))
    token = application.exchange(code).json()["access_token"]

    site.rig.advance(CODE_SECONDS + 2, jobs=False)
    assert application.exchange(late).json()["error"] == "invalid_grant"
    assert userinfo(site, token).json()["sub"] == visitor.claims(application)["sub"]
    site.rig.advance(TOKEN_SECONDS, jobs=False)
    assert userinfo(site, token).headers["www-authenticate"] == 'Bearer error="invalid_token"'
    site.rig.advance(SESSION_SECONDS - TOKEN_SECONDS, jobs=False)
    assert visitor.authorize(application.request()) is None


def test_max_age_asks_again_only_once_the_sign_in_is_too_old(site, application, holder, visitor):
    site.rig.advance(100, jobs=False)
    assert "code" in visitor.authorize(application.request(max_age=1000, prompt="none"))
    assert visitor.authorize(application.request(max_age=50, prompt="none"))["error"] == "login_required"
    request = application.request(max_age=50)
    assert visitor.authorize(request) is None

    before = site.rig.clock()
    visitor.speak(holder, request)
    assert application.claims(visitor.authorize(request)["code"])["auth_time"] >= before


@pytest.mark.parametrize(
    "change", [{"prompt": "login"}, {"prompt": "select_account consent"}, {"max_age": 0}]
)
def test_a_prompt_is_answered_once_by_a_sign_in_made_for_it(application, holder, visitor, change):
    request = application.request(**change)
    assert visitor.authorize(request) is None
    visitor.speak(holder, request)
    assert "code" in visitor.authorize(request)
    assert visitor.authorize(request) is None


def test_a_hint_that_names_someone_else_is_not_answered_silently(site, application, visitor, mallory):
    hint = application.exchange(visitor.authorize(application.request())["code"]).json()["id_token"]
    request = application.request(prompt="none", id_token_hint=hint)
    assert "code" in visitor.authorize(request)
    visitor.speak(Holder(site, mallory))
    assert visitor.authorize(request)["error"] == "login_required"


def test_a_session_ends_with_its_consent_and_the_key_cannot_revive_it(site, application, holder, visitor):
    client, consent = site.driver.client, (holder.key, holder.enrollment, site.driver.key.address)
    site.driver.revoke(holder.key, holder.enrollment)
    assert visitor.authorize(application.request()) is None
    client.grant(*consent, FREE_SPEECH, client.now() + SESSION_SECONDS)
    assert visitor.authorize(application.request()) is None
    visitor.speak(holder)
    assert "code" in visitor.authorize(application.request())


def test_signing_out_ends_the_session_at_the_verifier(application, visitor):
    visitor.post("sign-out")
    assert visitor.authorize(application.request()) is None


def test_removing_an_application_revokes_its_tokens(site, application, visitor):
    token = application.exchange(visitor.authorize(application.request())["code"]).json()["access_token"]
    site.command("openid", "remove", application.id, "--yes")
    assert userinfo(site, token).status_code == 401
    assert application.id not in [client["id"] for client in site.command("openid", "list")["clients"]]


@pytest.mark.parametrize(
    "uri",
    ["http://app.example/", "https://*.example/", "https://a.example/#x", "javascript:alert(1)", "https://["],
)
def test_an_unsafe_redirect_address_cannot_be_registered(site, uri):
    assert site.run("openid", "add", "Library", "--redirect-uri", uri).exit_code == 2
