from json import dumps

import numpy as np
import pytest
from onnx import TensorProto, helper, save

from tests.biometrics.recordings import read, saved
from voxseal_errors import AudioError, InputError, UnavailableError
from voxseal_watermark.suspects import open_suspect
from voxseal_watermark.verification import verify


def test_a_leaked_copy_behind_http_is_proved_and_its_token_is_not_kept(serve, marked, carriers):
    url = serve(lambda form: (200, dumps({"embedding": marked.copies[0].embed(form["audio"]).tolist()})))
    verdict = verify(
        marked.claim, marked.commitment, url.replace("//", "//me:secret@") + "?key=secret", carriers[:4]
    )
    assert verdict.named and verdict.extraction.suspect == url


def test_scores_and_labels_go_over_http_as_documented(serve):
    url = serve(
        lambda form: (200, dumps({"score": len(form["other"])} if "other" in form else {"label": max(form)}))
    )
    assert open_suspect(url, "scores").ask(b"1", b"123") == 3
    assert open_suspect(url, "labels").ask(b"1", {"speaker-2": b"2", "speaker-7": b"7"}) == "speaker-7"
    assert open_suspect(url, "fixed-labels").ask(b"1") == "audio"


@pytest.mark.parametrize(
    ("status", "body", "error"),
    [
        (422, "", AudioError),
        (503, "", UnavailableError),
        (302, "", UnavailableError),
        (200, "<html>", InputError),
        (200, '{"score": 1}', InputError),
        pytest.param(200, '{"embedding": [1, 2]' + " " * 2**20 + "}", InputError, id="too long"),
    ],
)
def test_a_refusal_an_outage_and_nonsense_are_told_apart(serve, status, body, error):
    with pytest.raises(error) as raised:
        open_suspect(serve(lambda form: (status, body))).ask(b"wav")
    assert raised.type is error


def test_the_bare_onnx_file_of_a_copy_is_proved(marked, carriers):
    assert verify(marked.claim, marked.commitment, marked.copies[0].pack.own_weights, carriers).named


def graph_of(path, shape):
    """Gives the shape of its input."""
    given = helper.make_tensor_value_info("x", TensorProto.FLOAT, shape)
    shaped = helper.make_tensor_value_info("y", TensorProto.INT64, None)
    graph = helper.make_graph([helper.make_node("Shape", ["x"], ["y"])], "shape", [given], [shaped])
    save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=9), path)
    return path


@pytest.mark.parametrize(
    ("shape", "fed"), [(None, [16_000]), (["n", "t"], [1, 16_000]), (["n", "t", 80], [1, 98, 80])]
)
def test_an_onnx_file_is_fed_a_waveform_or_filter_banks_as_it_asks(speech, tmp_path, shape, fed):
    suspect = open_suspect(graph_of(tmp_path / "model.onnx", shape))
    assert np.array_equal(suspect.ask(saved(read()[16_000:32_000])), fed)


def test_files_that_cannot_be_queried_say_why(tmp_path):
    (tmp_path / "text.onnx").write_text("not a model")
    with pytest.raises(InputError, match="not an ONNX model"):
        open_suspect(tmp_path / "text.onnx")
    with pytest.raises(InputError, match="Python callable"):
        open_suspect(graph_of(tmp_path / "odd.onnx", ["n", 80, "t"]))
    with pytest.raises(InputError, match="returns embeddings"):
        open_suspect(tmp_path / "odd.onnx", "scores")
