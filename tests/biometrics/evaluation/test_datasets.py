from collections import Counter

import numpy as np
import pytest

from tests.biometrics.recordings import read, saved
from voxseal_biometrics.audio import RATE
from voxseal_biometrics.evaluation.datasets import read_dataset
from voxseal_errors import InputError

CLIPS = ["ann/mon/1.wav", "ann/tue/2.wav", "zoë/mon/3.wav"]
MANIFEST = """path,speaker,session,sex,age
ann/mon/1.wav,ann,mon,F,30
ann/tue/2.wav,ann,tue,F,30
zoë/mon/3.wav,zoë,mon,F,9
"""
EXPECTED = [
    ("ann/mon/1.wav", "ann", "mon", ("women",)),
    ("ann/tue/2.wav", "ann", "tue", ("women",)),
    ("zoë/mon/3.wav", "zoë", "mon", ("children",)),
]
SPEAKERS = "Speaker ID\tGender\tAge\nann\tfemale\t30\nzoë\tfemale\t9\n"


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder / next(iter(files))


@pytest.fixture
def root(tmp_path):
    write(tmp_path, dict.fromkeys(CLIPS, ""))
    return tmp_path


def labels(dataset, root):
    return [(c.path.relative_to(root).as_posix(), c.speaker, c.session, c.groups) for c in dataset.clips]


def trials(dataset):
    names = [clip.path.stem for clip in dataset.clips]
    enrolled = ["".join(names[place] for place in places) for places in dataset.trials.enrollments]
    return [
        (enrolled[a], names[b]) for a, b in zip(dataset.trials.enrollment, dataset.trials.probe, strict=True)
    ]


def test_folders_name_speakers_and_sessions_and_a_table_adds_groups(root):
    litter = ["ann/notes.txt", "ann/mon/._1.wav", ".trash/x/4.wav", "__MACOSX/ann/1.wav", "loose.wav"]
    write(root, {"speakers.csv": SPEAKERS, **dict.fromkeys(litter, "")})
    (root / "ann" / "loop").symlink_to(root)
    dataset = read_dataset(root)
    assert labels(dataset, root) == EXPECTED
    assert dataset.notes == ("Files left out because they are in no speaker's folder: 1.",)


@pytest.mark.parametrize(
    "content",
    [
        MANIFEST,
        MANIFEST.encode("utf-8-sig"),
        MANIFEST.replace(",", "\t").encode("utf-16"),
        "sep=;\r\n" + MANIFEST.replace(",", ";").replace("\n", ";\r\n"),
        "Our speakers, March\n\n" + MANIFEST.replace("\n", "\n,,,,\n\n") + "Total,,,,\n",
        MANIFEST.replace("path,speaker,session,sex,age", '"File Name", Speaker_ID ,SESSION,Gender,Age'),
        MANIFEST.replace("/", "\\").replace(",F,", ", Female ,").replace(",30", ",30.0"),
        MANIFEST.replace(",zoë,", ",zoe\u0308,"),
        MANIFEST + MANIFEST,
    ],
    ids=["clean", "BOM", "UTF-16", "Excel", "title and blanks", "titles", "Windows", "decomposed", "twice"],
)
def test_a_manifest_reads_the_same_however_it_was_saved(root, content):
    assert labels(read_dataset(write(root, {"list.csv": content})), root) == EXPECTED


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("path,name\nann/mon/1.wav,ann\n", "no header row that names the columns path and speaker"),
        ("path,speaker,Speaker\nann/mon/1.wav,ann,bo\n", "two columns called 'speaker'"),
        (MANIFEST + "ann/mon/1.wav,Smith, Ann,mon,F,30\n", "line 5: more cells"),
        (MANIFEST + '"ann/mon/1.wav,ann\n', "check the quotes"),
        (MANIFEST + ",ann\n", "line 5: the path is empty"),
        (MANIFEST + "4.wav,Ann\n", "'Ann' and 'ann' may be one speaker or two"),
        (MANIFEST + "4.wav,bo\n", r"1 of 4 clips are missing, such as .*4\.wav"),
        (MANIFEST + "ann/tue/../mon/1.wav,bo\n", "listed for both 'ann' and 'bo'"),
        ("path,speaker,channel\nann/mon/1.wav,ann,0\n", "count channels from 1"),
        ("path,speaker,start,end\nann/mon/1.wav,ann,2,1\n", "start must come before end"),
        ("path,speaker,start\nann/mon/1.wav,ann,0:12\n", "start is '0:12'"),
        ("path,speaker\n", "no labelled clips"),
        (b"PK\x03\x04" + bytes(range(256)) * 20, "not text"),
        ("1 ann/mon/1.wav ann/tue/2.wav\n2 a.wav b.wav\n", "line 2"),
        ("1 a.wav b.wav\n0 b.wav a.wav\n", "contradicts"),
    ],
    ids=lambda value: value[:25] if isinstance(value, str) else "bytes",
)
def test_data_that_is_wrong_or_ambiguous_is_refused_with_its_cause(root, content, cause):
    with pytest.raises(InputError, match=cause):
        read_dataset(write(root, {"list.csv": content}))


def test_a_split_and_more_groups_can_be_picked(speech):
    manifest = speech / "manifest.csv"
    dataset = read_dataset(manifest, split="Calibrate", group_by=["Source"])
    groups = Counter(group for clip in dataset.clips for group in clip.groups)
    assert (len(dataset.clips), groups["children"], groups["source: speechocean"]) == (982, 220, 490)
    assert "Every split is included" in read_dataset(manifest).notes[-1]
    with pytest.raises(InputError, match="choose one of: calibrate, eval, train"):
        read_dataset(manifest, split="test")
    with pytest.raises(InputError, match="only a CSV manifest has splits"):
        read_dataset(speech / "read", split="eval")
    with pytest.raises(InputError, match="no column 'site'"):
        read_dataset(speech / "read", group_by=["site"])


def test_a_row_can_name_a_channel_and_a_span(speech, tmp_path):
    voice = read()
    files = {"list.csv": "path;speaker;channel;start;end\ncall.wav;ann;2;0,5;2\n"}
    path = write(tmp_path, files | {"call.wav": saved(np.c_[voice[::-1], voice], subtype="FLOAT")})
    assert np.array_equal(read_dataset(path).clips[0].audio(), voice[RATE // 2 : 2 * RATE])


def test_a_voxceleb_list_names_its_trials(root):
    text = "1 ann/mon/1.wav ann/tue/2.wav\r\n\r\n0 ann/mon/1.wav zoë/mon/3.wav\r\n"
    path = write(root, {"lists/veri_test.txt": text, "lists/vox1_meta.csv": SPEAKERS})
    with pytest.raises(InputError, match="give the folder where they start") as error:
        read_dataset(path)
    assert "--audio-root" in error.value.hint
    dataset = read_dataset(path, audio_root=root)
    assert labels(dataset, root) == EXPECTED
    assert trials(dataset) == [("1", "2"), ("1", "3")]


def test_genuine_trials_link_clips_whose_paths_name_no_speaker(tmp_path):
    files = {"list.txt": "1 a.wav b.wav\n1 b.wav c.wav\n0 a.wav d.wav\n"}
    path = write(tmp_path, files | {f"wav/{name}.wav": "" for name in "abcd"})
    a, b, c, d = (clip.speaker for clip in read_dataset(path).clips)
    assert a == b == c != d


@pytest.fixture
def kaldi(root):
    files = {
        "wav.scp": "".join(f"u{number} {name}\n" for number, name in enumerate(CLIPS, 1)),
        "utt2spk": "u1 ann\nu2 ann\nu3 zoë\n",
        "spk2gender": "ann f\nzoë m\n",
    }
    return write(root / "data" / "test", files).parent


def test_a_kaldi_folder_gives_speakers_groups_and_trials(kaldi):
    dataset = read_dataset(kaldi)
    assert [(c.speaker, c.groups) for c in dataset.clips] == [("ann", ("women",))] * 2 + [("zoë", ("men",))]
    assert dataset.trials is None
    write(kaldi, {"trials": "ann u2 target\nu1 u3 nontarget\n"})
    assert trials(read_dataset(kaldi)) == [("1", "2"), ("1", "3")]


def test_kaldi_segments_are_spans_and_their_recordings_are_sessions(kaldi):
    write(kaldi, {"segments": "s1 u1 0 1.5\ns2 u1 1.5 -1\n", "utt2spk": "s1 ann\ns2 zoë\n"})
    assert [(c.session, c.span) for c in read_dataset(kaldi).clips] == [
        ("u1", (0, 1.5)),
        ("u1", (1.5, np.inf)),
    ]


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"wav.scp": "u1 flac -c -d a.flac |\n"}, "commands are never run"),
        ({"utt2spk": "u9 ann\n"}, "'u9' needs a valid line in wav.scp"),
        ({"utt2spk": "u1 ann\nu1 bo\n"}, "line 2: give 'u1' exactly one value"),
        ({"segments": "u1 u1 3 2\n"}, "'u1' needs a valid line"),
        ({"trials": "u1 u3 target\n"}, "contradicts"),
        ({"trials": "bo u3 nontarget\n"}, "no clips for the trial of 'bo'"),
    ],
)
def test_a_faulty_kaldi_folder_is_refused_with_its_cause(kaldi, files, cause):
    write(kaldi, files)
    with pytest.raises(InputError, match=cause):
        read_dataset(kaldi)


def test_a_header_that_never_ends_is_named_as_the_cause(root):
    with pytest.raises(InputError, match="header row that never ends"):
        read_dataset(write(root, {"clips.csv": "path,speaker," + "x" * 70_000}))


def test_an_age_too_long_for_an_integer_is_an_adults(root):
    write(root, {"speakers.csv": f"speaker,sex,age\nann,f,{'9' * 5000}\n"})
    assert read_dataset(root).clips[0].groups == ("women",)
