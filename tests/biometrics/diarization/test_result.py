import io
from xml.etree import ElementTree

from hypothesis import example, given, settings
from hypothesis import strategies as st
from PIL import Image

from voxseal_biometrics.diarization.result import Diarization, Speaker, Turn
from voxseal_biometrics.diarization.timeline import png, svg

TEXT = st.text(st.sampled_from("aé名_2 \t\n\r\x00\x85\xa0\u2028\udcff<>&\"';"), max_size=4)


def one_second_each(names):
    turns = tuple(Turn(at, at + 1, name) for at, name in enumerate(names))
    return Diarization(len(names) or 1, tuple(Speaker(name, 1, named=True) for name in names), turns)


def test_rttm_gives_each_turns_start_and_length():
    found = Diarization(9, (Speaker("Ann Lee", 2.25, named=True),), (Turn(1.5, 3.75, "Ann Lee"),))
    assert found.rttm("call") == "SPEAKER call 1 1.500 2.250 <NA> <NA> Ann_Lee <NA> <NA>\n"


@settings(max_examples=40)
@given(TEXT, st.lists(TEXT, unique=True, max_size=4))
@example("", ["a b", "a_b", "a\tb", "a_b_2"])
def test_any_names_give_valid_rttm_and_svg_and_stay_apart(recording, names):
    found = one_second_each(names)
    rows = [line.split() for line in found.rttm(recording).encode().decode().splitlines()]
    assert [len(row) for row in rows] == [10] * len(names)
    assert len({row[7] for row in rows}) == len(names)
    assert {shape.tag.split("}")[1] for shape in ElementTree.fromstring(svg(found))} == {
        "title",
        "rect",
        "text",
    }


def test_each_speaker_is_drawn_in_a_row_and_colour_of_their_own():
    image = Image.open(io.BytesIO(png(one_second_each(["Ann", "Bo"]))))
    early, late, top, bottom = 900, 1800, 66, 134
    assert image.getpixel((early, bottom)) == image.getpixel((late, top)) == (255, 255, 255)
    assert len({image.getpixel((early, top)), image.getpixel((late, bottom)), (255, 255, 255)}) == 3
