"""The Python client against the published vectors. vectors.test.mjs does the same for JavaScript."""

import json
import math
from itertools import combinations
from types import SimpleNamespace

import numpy as np
import pytest
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

from scripts.make_vectors import FILE, STRUCTS, enrollments, heads, reports
from voxseal import NotAuthorisedError, UnavailableError
from voxseal._internal.keystore import Keystore
from voxseal_node.holder.client import Client
from voxseal_node.mpc import searching
from voxseal_node.protocol import enrollment, merkle
from voxseal_node.protocol.attempts import Attempt, Outcome, SignedDecision
from voxseal_node.protocol.committee import Committee
from voxseal_node.protocol.consent import Factors, Status
from voxseal_node.protocol.enrollment import Deal, Dealt
from voxseal_node.protocol.searches import Search, commit_to
from voxseal_node.protocol.signing import Domain, Key, SignatureError, recover_signer
from voxseal_node.protocol.wire import from_hex

VECTORS = json.loads(FILE.read_text())
DOMAIN, COMMITTEE = Domain(**VECTORS["domain"]), Committee(**VECTORS["committee"])
DEALING, VERDICTS = VECTORS["dealing"], VECTORS["verdicts"]
SEARCHING = VECTORS["searching"]


def test_the_numbers_have_their_published_names():
    assert [status.name for status in Status] == VECTORS["statuses"]
    assert [outcome.label for outcome in Outcome] == VECTORS["outcomes"]
    assert [Factors(bits).names for bits in range(8)] == VECTORS["factors"]


@pytest.mark.parametrize("struct", STRUCTS)
def test_each_struct_has_its_published_digest_and_signature_and_is_in_the_manual(struct):
    vector = VECTORS["structs"][struct.__name__]
    digest, signature = struct(**vector["message"]).digest(DOMAIN), from_hex(vector["signature"])
    assert digest == vector["digest"]
    assert Key(from_hex(VECTORS["holder"]["key"])).sign(digest) == signature
    assert recover_signer(digest, signature) == VECTORS["holder"]["address"]
    assert vector["type"] in FILE.with_name("protocol.md").read_text()


@pytest.mark.parametrize("case", VECTORS["refused_signatures"])
def test_other_spellings_of_a_signature_are_refused(case):
    signature = from_hex(VECTORS["refused_signatures"][case])
    with pytest.raises(SignatureError):
        recover_signer(VECTORS["structs"]["Deal"]["digest"], signature)


def check(dealt):
    enrollment.check_manifest(dealt.manifest, Deal(**DEALING["deal"]), COMMITTEE, DOMAIN)
    for ciphertext, fragment in zip(dealt.ciphertexts, dealt.manifest.fragments, strict=True):
        enrollment.check_ciphertext(ciphertext, fragment)


def test_an_honest_dealers_manifest_passes_and_its_fragment_opens():
    deal, first = Deal(**DEALING["deal"]), DEALING["first_fragment"]
    check(dealt := Dealt(**DEALING["dealt"]))
    assert deal.enrollment == DEALING["enrollment"]
    share = enrollment.open_fragment(dealt.ciphertexts[0], from_hex(first["key"]), deal.digest(DOMAIN))
    assert share == from_hex(first["share"])


@pytest.mark.parametrize("case", DEALING["refused"])
def test_a_dishonest_dealers_manifest_is_refused(case):
    with pytest.raises(NotAuthorisedError):
        check(Dealt(**DEALING["refused"][case]))


@pytest.mark.parametrize("case", VERDICTS["cases"])
def test_a_verdict_is_what_enough_keepers_signed(case):
    attempt, vector = Attempt(**VERDICTS["attempt"]), VERDICTS["cases"][case]
    reply = SimpleNamespace(decisions=[SignedDecision(**signed) for signed in vector["decisions"]])
    client = SimpleNamespace(
        network=SimpleNamespace(domain=DOMAIN),
        _committee_of=lambda _: COMMITTEE,
        verifiers={attempt.verifier: SimpleNamespace(call=lambda *_: reply)},
    )
    try:
        outcome = Client.verify(client, SimpleNamespace(attempt=attempt)).outcome
    except UnavailableError:
        outcome = None
    assert outcome == vector["outcome"]


def test_a_searchs_receipt_names_its_gallery_and_opens_to_whom_it_found():
    search = Search(**SEARCHING["search"])
    assert search.gallery == SEARCHING["gallery"]
    assert commit_to(SEARCHING["found"], search.nonce) == SEARCHING["action"]


def elements(text):
    return np.frombuffer(from_hex(text), "<u2")


def masks_as_the_manual_says(seeds, index, degree, members):
    groups = [group for group in combinations(range(4 * degree + 1), degree) if index not in group]
    masks = np.zeros(members, np.int64)
    for number, group in enumerate(groups):
        cipher = Cipher(algorithms.AES(seeds[32 * number :][:32]), modes.CTR(bytes(16))).encryptor()
        words = np.frombuffer(cipher.update(bytes(4 * degree * members)), "<u4").reshape(degree, members)
        powers = (index + 1) ** np.arange(1, degree + 1)
        masks += math.prod(index - other for other in group) * (powers @ words)
    return masks


@pytest.mark.parametrize("scan", SEARCHING["scans"])
def test_a_keeper_that_follows_the_manual_reaches_the_published_points_and_scores(scan):
    degree, points = (
        scan["degree"],
        {index: elements(own["points"]) for index, own in enumerate(scan["places"])},
    )
    for index, own in enumerate(scan["places"]):
        rows, sent = np.array(list(map(elements, own["members"])), np.int64), from_hex(own["share"])
        share = searching.SearchShare.read(sent, index, degree=degree, keepers=len(points))
        products = rows @ np.frombuffer(share.probe, "<u2") % 65521
        masks = masks_as_the_manual_says(sent[len(share.probe) :], index, degree, len(rows))
        assert list((products + masks) % 65521) == list(points[index])
        assert list(searching.masked(products.astype("<u2"), share, index)) == list(points[index])
    assert list(searching.open_scores(points, degree=degree)) == scan["scores"]


def test_the_logs_proofs_hold():
    log = VECTORS["log"]
    size, roots = len(log["leaves"]), list(map(from_hex, log["roots"]))
    for index, leaf in enumerate(log["leaves"]):
        inclusion, consistency = (
            list(map(from_hex, log[kind][index])) for kind in ("inclusion", "consistency")
        )
        assert merkle.proves_inclusion(from_hex(leaf), index, size, roots[-1], inclusion)
        assert merkle.proves_consistency(index + 1, roots[index], size, roots[-1], consistency)


def test_an_audit_asks_about_the_published_heads():
    assert heads() == VECTORS["heads"]


def test_tags_references_and_keepers_reports_are_read_as_published():
    assert (enrollments(), reports()) == (VECTORS["enrollments"], VECTORS["withdrawals"])


def test_the_backup_gives_its_holders_key(tmp_path):
    vector, file = VECTORS["backup"], tmp_path / "backup"
    file.write_bytes(from_hex(vector["file"]))
    keystore = Keystore(tmp_path, lambda _: vector["passphrase"])
    assert keystore.restore(file) == 1
    assert next(keystore.keys(vector["record"]["key_label"])).address == vector["record"]["holder"]
