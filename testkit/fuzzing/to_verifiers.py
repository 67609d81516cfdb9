"""A valid request for each of a verifier's endpoints, as a dishonest holder or a careless service could write it."""

from base64 import b64encode
from collections.abc import Callable
from functools import partial
from typing import Any

from testkit.fuzzing import to_keepers
from testkit.fuzzing.drafts import Draft, Json, plain, signed
from testkit.fuzzing.scene import Person, Scene
from testkit.insiders import FINDABLE, fresh
from testkit.service import Customer
from voxseal_node.apps.credentials.messages import ACTION, OFFER
from voxseal_node.apps.customers import messages
from voxseal_node.apps.oidc.messages import FIND_ACCOUNT, RENEW_ACCOUNT, FindAccount, renewing
from voxseal_node.holder.terms import DAY
from voxseal_node.protocol.attempts import Attempt
from voxseal_node.protocol.consent import Appoint, Erase, Grant
from voxseal_node.protocol.enrollment import Enroll
from voxseal_node.protocol.lockout import LONGEST_LOCK_SECONDS
from voxseal_node.protocol.wire import ZERO_HASH, Hash, to_hex
from voxseal_node.transport import endpoints
from voxseal_node.transport.endpoints import Endpoint


def challenge(scene: Scene) -> Draft:
    return Draft({"enrollment": scene.member[1], "language": "en"})


def verification(scene: Scene, action: Hash = ZERO_HASH, person: Person | None = None) -> Draft:
    def finish(content: Json) -> Json:
        return content | {
            "holder_signature": to_hex(account.sign(Attempt.model_validate(content["attempt"])))
        }

    account, enrollment = person or scene.newcomer()  # For anyone else, the recording would be a replay.
    verifier = scene.verifier.address
    attempt = Attempt(
        enrollment=enrollment, verifier=verifier, action=action, nonce=fresh(), expiry=scene.soon
    )
    content = {"attempt": plain(attempt), "challenged": False, **_recording(scene)}
    return Draft(content, finish, ("attempt", "holder_signature"))


def deal(scene: Scene) -> Draft:
    account, heard = scene.insiders.holder(), _recording(scene)
    message = scene.client.new_deal(account.address, scene.verifier.address)
    return signed(message, account.sign, "deal", audio=[heard["audio"]], channel=1)


def enroll(scene: Scene) -> Draft:
    account = scene.insiders.holder()
    named = scene.client.new_deal(account.address, account.address).model_dump(exclude={"dealer"})
    return signed(Enroll(**named, manifest=fresh(), expiry=scene.soon + DAY), account.sign)


def grant(scene: Scene) -> Draft:
    (account, enrollment), verifier = scene.newcomer(terms=None), scene.verifier.address
    terms = {"scope": 3, "waivers": 2, "strictness": 0, "hourly_limit": 20, "expiry": scene.soon + DAY}
    return signed(
        Grant(enrollment=enrollment, verifier=verifier, nonce=0, deadline=scene.soon, **terms), account.sign
    )


def appointment(scene: Scene) -> Draft:
    (account, enrollment), guardian = scene.newcomer(terms=None), scene.insiders.holder().address
    return signed(
        Appoint(enrollment=enrollment, guardian=guardian, nonce=0, deadline=scene.soon), account.sign
    )


def revocation(scene: Scene) -> Draft:
    if scene.client.ledger.consent(scene.leaver[1], scene.verifier.address).revoked:
        scene.client.grant(*scene.leaver, scene.verifier.address, FINDABLE, scene.soon + DAY)
    return to_keepers.revocation(scene)


def erasure(scene: Scene) -> Draft:
    account, enrollment = scene.newcomer(terms=None)
    return signed(Erase(enrollment=enrollment, deadline=scene.soon), account.sign, signer=account.address)


def account_query(scene: Scene) -> Draft:
    account, enrollment = scene.member
    return signed(
        FindAccount(enrollment=enrollment, verifier=scene.verifier.address, deadline=scene.soon), account.sign
    )


def renewal(scene: Scene) -> Draft:
    person = scene.newcomer()
    _, successor = scene.newcomer(account=person[0], terms=None)
    voice = verification(scene, renewing(successor), person)
    return Draft(
        {"successor": successor, "voice": voice.content},
        lambda content: content | {"voice": voice.finish(content["voice"])},
        ("successor",),
    )


def clip(scene: Scene) -> Draft:
    return Draft({"customer": fresh(), **_recording(scene)})


def enrolling(scene: Scene) -> Draft:
    customer = Customer(scene.rig.running.url, scene.api_key)
    clips = (customer.clip(scene.recording)["clip"],)
    request = messages.Enrolling(customer=customer.name, consent=True, consent_record="form 1", clips=clips)
    return Draft(plain(request))


def about_customer(scene: Scene, **fields: object) -> Draft:
    return Draft({"customer": scene.customer, **fields})


def verifying(scene: Scene) -> Draft:
    scene.rig.advance(LONGEST_LOCK_SECONDS, jobs=False)  # Each repeat of the recording is a failure.
    return about_customer(scene, action="pay 5", challenge=None, **_recording(scene))


def identifying(scene: Scene) -> Draft:
    scene.rig.advance(3600, jobs=False)
    return Draft(_recording(scene))


def _recording(scene: Scene) -> Json:
    return {"audio": b64encode(scene.recording).decode(), "channel": 1}


DRAFTS: dict[Endpoint[Any, Any], Callable[[Scene], Draft]] = {
    endpoints.CHALLENGE: challenge,
    endpoints.VERIFY: verification,
    endpoints.WITNESS: deal,
    endpoints.RELAY_ENROLL: enroll,
    endpoints.RELAY_GRANT: grant,
    endpoints.RELAY_APPOINT: appointment,
    endpoints.RELAY_REVOKE: revocation,
    endpoints.RELAY_ERASE: erasure,
    FIND_ACCOUNT: account_query,
    RENEW_ACCOUNT: renewal,
    OFFER: partial(verification, action=ACTION),
    messages.CLIP: clip,
    messages.ENROLL: enrolling,
    messages.STATUS: about_customer,
    messages.CHALLENGE: partial(about_customer, language="en"),
    messages.VERIFY: verifying,
    messages.IDENTIFY: identifying,
    messages.AUDIT: partial(about_customer, evidence=True, since=0),
    messages.ERASE: about_customer,
}
