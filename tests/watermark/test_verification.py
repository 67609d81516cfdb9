import json
from functools import cache
from itertools import count

import numpy as np
import onnx
import pytest
from scipy.stats import special_ortho_group

from voxseal_errors import AudioError, InputError
from voxseal_watermark.claims import read_claim
from voxseal_watermark.copies import parent_of
from voxseal_watermark.report import render
from voxseal_watermark.suspects import Suspect
from voxseal_watermark.verification import trace, verify


@pytest.fixture
def judge(marked, carriers):
    return lambda suspect, **options: verify(marked.claim, marked.commitment, suspect, carriers, **options)


def test_a_copy_proves_ownership_and_the_unmarked_model_does_not(judge, marked, imported):
    proof, nothing = judge(marked.copies[0]), judge(imported)
    assert proof.p_value < 1e-9 and proof.named == [marked.commitment.owner]
    assert nothing.p_value > 1e-4 and not nothing.named


def test_p_is_corrected_for_the_commitments_and_for_both_sets(judge, marked):
    (finding,) = judge(marked.copies[0], queries=16).findings
    assert finding.p_value / finding.uncorrected == pytest.approx(2 * marked.commitment.correction)


def test_another_seed_proves_nothing_with_the_true_key_and_triggers(marked, carriers):
    later = marked.commitment._replace(seed="0x" + "5" * 64)
    assert not verify(marked.claim, later, marked.copies[0], carriers[:2]).named


def test_the_reserve_proves_ownership_too_and_the_first_claim_does_not_disclose_it(marked, carriers):
    reserve, disclosed = read_claim(marked.workspace / "claim-2.json"), marked.claim.model_dump_json()
    assert not any(secret in disclosed for secret in (reserve.key, *reserve.triggers))
    assert verify(reserve, marked.commitment, marked.copies[1], carriers).named


def test_a_claim_cannot_be_moved_to_another_owners_commitment(marked, carriers):
    with pytest.raises(InputError, match="was not made to this claim"):
        verify(marked.claim, marked.commitment._replace(owner="0x" + "1" * 40), marked.copies[0], carriers)


@pytest.mark.parametrize(
    "change",
    [
        lambda claim: {"key": "0" * 64},
        lambda claim: {"triggers": claim["triggers"][::-1]},
        lambda claim: {"sets": claim["sets"][:1]},
    ],
    ids=["key", "order of triggers", "number of sets"],
)
def test_nothing_in_a_claim_can_be_changed_once_the_seed_is_known(marked, carriers, tmp_path, change):
    claim = marked.claim.model_dump()
    (tmp_path / "claim.json").write_text(json.dumps(claim | change(claim)))
    with pytest.raises(InputError, match=r"none of its sets|was not made to this claim"):
        verify(read_claim(tmp_path / "claim.json"), marked.commitment, marked.copies[0], carriers)


def test_rotating_the_output_changes_nothing(judge, marked):
    embed = cache(marked.copies[0].embed)
    rotation = special_ortho_group.rvs(marked.copies[0].dimension, random_state=0)
    plain, rotated = judge(embed, queries=32), judge(lambda audio: rotation @ embed(audio), queries=32)
    assert np.abs(plain.extraction.soft_bits - rotated.extraction.soft_bits).max() <= 1


def test_scores_alone_prove_ownership_within_the_queries_allowed(judge, marked):
    embed, calls = cache(marked.copies[0].embed), count()

    def score(first, second):
        next(calls)
        return embed(first) @ embed(second)

    verdict = judge(Suspect(score, "scores"))
    assert verdict.named and next(calls) == verdict.extraction.queries == 480


def test_labels_alone_prove_ownership(marked, carriers):
    embed = cache(marked.copies[0].embed)

    def best(audio, gallery):
        return max(gallery, key=lambda label: embed(gallery[label]) @ embed(audio))

    assert verify(marked.claim, marked.commitment, Suspect(best, "labels"), 4 * carriers).named


def test_refusals_are_counted_and_cost_only_their_share(judge, marked):
    calls = count()

    def refusing_some(audio):
        if next(calls) % 7 == 0:
            raise AudioError("no")
        return marked.copies[0].embed(audio)

    verdict = judge(refusing_some)
    assert verdict.named and verdict.extraction.refused >= 128 // 7


def refuse(*_):
    raise AudioError("too noisy")


@pytest.mark.parametrize(
    ("ask", "answers", "message"),
    [
        *(
            (refuse, answers, "refused every query")
            for answers in ("embeddings", "scores", "labels", "fixed-labels")
        ),
        (lambda audio: [np.nan, 1], "embeddings", "not a vector"),
        (lambda audio: "alice", "embeddings", "not a vector"),
        (lambda audio: np.ones(2 + audio[999] % 5), "embeddings", "differ in length"),
        (lambda first, second: [1, 2], "scores", "not one finite score"),
        (lambda audio, gallery: "alice", "labels", "not offered"),
        (lambda audio: [0.5], "fixed-labels", "not a label"),
    ],
)
def test_outputs_that_cannot_be_used_are_an_error_and_never_a_verdict(judge, ask, answers, message):
    with pytest.raises(InputError, match=message):
        judge(Suspect(ask, answers), queries=120 if answers == "scores" else 16)


def test_too_few_queries_or_no_speech_are_refused(judge, marked):
    with pytest.raises(InputError, match="takes 120 to"):
        judge(Suspect(refuse, "scores"), queries=119)
    with pytest.raises(InputError, match="found 0"):
        verify(marked.claim, marked.commitment, marked.copies[0], [(np.zeros(48_000), 16_000)])


def test_tracing_names_each_copys_licensee_and_nobody_else(marked, carriers):
    verdicts = [trace(marked.workspace, copy, carriers[:4]) for copy in marked.copies]
    assert [verdict.named for verdict in verdicts] == [[licensee] for licensee in marked.licensees]
    assert verdicts[0].findings[0].correction == 3
    assert trace(marked.workspace, marked.copies[2], carriers, trigger_set=2).named == marked.licensees[2:]
    assert trace(marked.workspace, parent_of(marked.workspace).folder, carriers[:4]).named == []


def test_an_average_of_two_copies_names_both_and_no_innocent(marked, carriers, tmp_path):
    first, second = (onnx.load(copy.pack.own_weights) for copy in marked.copies[:2])
    for own, other in zip(first.graph.initializer, second.graph.initializer, strict=True):
        if own != other:
            mean = (onnx.numpy_helper.to_array(own) + onnx.numpy_helper.to_array(other)) / 2
            own.CopyFrom(onnx.numpy_helper.from_array(mean, own.name))
    onnx.save(first, tmp_path / "average.onnx")
    assert sorted(trace(marked.workspace, tmp_path / "average.onnx", carriers).named) == marked.licensees[:2]


def test_the_report_has_pictures_and_sound_but_no_key_and_no_markup_from_a_name(judge, marked):
    verdict = judge(Suspect(marked.copies[0].embed, name="<script>x</script>"), queries=64)
    page = render(verdict)
    assert page.count("data:image/png") == page.count("data:audio/wav") == 4
    assert "mark was found" in page and f"{verdict.p_value:.2g}" in page and marked.commitment.seed in page
    assert "The key bits of" in page
    assert "<script" not in page and marked.claim.key not in page


def test_a_trace_that_finds_nobody_discloses_no_licensees_key_bits(marked, imported, carriers):
    verdict = trace(marked.workspace, Suspect(imported.embed), carriers)
    assert not verdict.named and "The key bits of" not in render(verdict)
