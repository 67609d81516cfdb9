from pathlib import Path

import pytest

from voxseal_biometrics.evaluation.datasets import Clip, Dataset, read_dataset
from voxseal_biometrics.training.splits import split_by_speaker
from voxseal_errors import InputError


def clips(names, split=None):
    return [
        Clip(Path(f"{split}{name}-{take}"), str(name), split=split) for name in names for take in range(2)
    ]


def speakers(result):
    return [
        {clip.speaker for clip in part} for part in (result.training, result.validation, result.calibration)
    ]


def test_every_speaker_is_in_one_split_whatever_the_order_of_the_rows():
    parts = speakers(split_by_speaker(Dataset(clips(range(80)))))
    assert list(map(len, parts)) == [54, 6, 20] and len(set().union(*parts)) == 80
    assert speakers(split_by_speaker(Dataset(clips(range(80))[::-1]))) == parts


def test_rows_for_evaluation_are_never_used_and_thresholds_are_set_on_unseen_speakers():
    data = clips(range(20), "train") + clips(range(15, 40), "calibrate") + clips(range(40, 50), "eval")
    training, validation, calibration = speakers(result := split_by_speaker(Dataset(data)))
    assert training | validation == set(map(str, range(20))) and calibration == set(map(str, range(20, 40)))
    assert "Rows left out: 30" in result.notes[0]


def test_a_manifest_without_a_train_split_is_used_only_when_its_split_is_named():
    data = Dataset(clips(range(30), "eval"))
    with pytest.raises(InputError, match=r"no split 'train'.* name one of eval"):
        split_by_speaker(data)
    assert len(set().union(*speakers(split_by_speaker(data, split="Eval")))) == 30


def test_too_few_speakers_are_refused():
    with pytest.raises(InputError, match="add speakers"):
        split_by_speaker(Dataset(clips(range(17))))


def test_transcripts_and_splits_come_from_a_manifest_and_from_kaldi(tmp_path):
    (tmp_path / "a.wav").touch()
    files = {"list.csv": "Path;Speaker;Transcript;Subset\na.wav;al;Open  Up;TRAIN", "wav.scp": "u a.wav"}
    for name, text in (files | {"utt2spk": "u al", "text": "u OPEN UP\nsilent"}).items():
        (tmp_path / name).write_text(text)
    (listed,), (kaldi,) = read_dataset(tmp_path / "list.csv").clips, read_dataset(tmp_path).clips
    assert (listed.text, listed.split, kaldi.text) == ("open up", "train", "open up")
