import numpy as np
import pytest

from voxseal_biometrics.audio import load
from voxseal_biometrics.training.components import RunConfig
from voxseal_biometrics.training.corpus import Corpus, Utterance
from voxseal_biometrics.training.recipe import built_in
from voxseal_biometrics.training.system import System

RECIPES = built_in()["classical"]


def test_only_the_ivector_recipes_can_be_served():
    servable = [name for name, recipe in RECIPES.items() if System(recipe).unservable is None]
    assert servable == ["ivector-plda", "dnn-ivector-plda"]


@pytest.mark.parametrize("name", ["dtw", "hmm"])
def test_real_speakers_are_recognised_from_one_word(speech, name):
    people = [
        [load(path) for path in sorted(one.glob("yes_*.opus"))] for one in sorted(speech.glob("words/*"))
    ]
    people = [[0.07 * take / take.std() for take in takes] for takes in people if takes]
    system = System(RECIPES[name])
    system.fit(Corpus([Utterance(take, str(who)) for who in range(4) for take in people[who]]), RunConfig())
    strangers = [[system.encode(take) for take in takes] for takes in people[4:10]]
    scores = system.score(
        [system.enroll(takes[:3]) for takes in strangers], [takes[3] for takes in strangers]
    )
    assert (scores.argmax(0) == np.arange(6)).sum() >= 5
