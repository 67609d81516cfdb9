import importlib.util
import runpy
import subprocess
import sys

import pytest
import torch

from voxseal_biometrics import training
from voxseal_biometrics.training.fusion import build_system
from voxseal_biometrics.training.recipe import Recipe, built_in, find_recipe
from voxseal_biometrics.training.registry import METHODS
from voxseal_errors import InputError, UnavailableError


def test_every_built_in_recipe_has_its_own_name_and_builds():
    recipes = [recipe for kind in built_in().values() for recipe in kind.values()]
    assert len({recipe.name for recipe in recipes}) == len(recipes) > 60
    for recipe in recipes:
        assert recipe.about and Recipe.model_validate_json(recipe.model_dump_json()) == recipe
        assert not recipe.bench or build_system(recipe).recipe is recipe


def test_no_two_methods_have_the_same_name():
    folders = training.preprocessing, training.features, training.classical, training.neural, training.scoring
    assert len(METHODS) == sum(len(folder.METHODS) for folder in folders)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[a", "not TOML"),
        ("encoder = 'frames'", "holds no recipe"),
        ("[a]\nfrontend = ['mfcc']", "frontend"),
        ("[a]\nfront_end = ['mfc']", "did you mean mfcc"),
        ("[a]\nencoder = 'lda'", "no encoder 'lda'"),
        ("[a]\nback_end = { name = 'lda', size = 3 }", "options are: dimensions, shrinkage"),
        ("[a]\nfuse = ['a', 'lda']", "cannot be used"),
        ("[a]\nfuse = ['lda', 'plad']", "did you mean plda"),
        ("[a]\nfuse = ['lda', 'pca']\nback_end = 'plda'", "no components of its own"),
        ("[a]\nfuse = ['lda', 'fine-tune-campplus']", "none can start from a model"),
        ("[a]\nfuse = ['dtw', 'hmm']", "needs text_dependent"),
        ("[a]\nback_end = { name = 'forest', trees = 2.5 }", "`trees` of forest is 2.5; choose a whole"),
        ("[a]\nback_end = { name = 'svm', cost = true }", "choose a number"),
        ("[a]\nfront_end = [{ name = 'end-points', fill = 'no' }]", "choose true or false"),
        ("[a]\nback_end = { name = 'neural', rate = 0 }", "`rate` is 0"),
        ("[a]\nencoder = { name = 'sincnet', objective = 'ge2e', margin = 0.2 }", "ge2e has no margin"),
    ],
)
def test_a_mistake_in_a_recipe_is_named(tmp_path, text, message):
    (tmp_path / "mine.toml").write_text(text, encoding="utf-8-sig")
    with pytest.raises(InputError, match=message):
        build_system(find_recipe(tmp_path / "mine.toml"))


def test_the_seed_decides_the_initial_weights_and_leaves_the_callers_generator_alone():
    before = torch.get_rng_state()
    first, again, other = (build_system(find_recipe("lda"), seed).back_end.map.weight for seed in (1, 1, 2))
    assert torch.equal(first, again) and not torch.equal(first, other)
    assert torch.equal(torch.get_rng_state(), before)


@pytest.mark.parametrize("missing", ["torch", "onnxscript", "sklearn"])
def test_without_the_extra_the_error_says_what_to_install(monkeypatch, missing):
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: name != missing)
    with pytest.raises(UnavailableError, match=rf"need {missing};.* pip install '\.\[train\]'"):
        runpy.run_path(training.__file__)


def test_without_hmmlearn_only_the_hmm_back_end_is_unavailable():
    program = """
import sys
sys.modules["hmmlearn"] = None
from voxseal_biometrics.training.registry import METHODS
METHODS["dtw"](4)
METHODS["hmm"](4)
"""
    last_line = subprocess.run(
        [sys.executable, "-c", program], capture_output=True, text=True
    ).stderr.splitlines()[-1]
    assert "UnavailableError" in last_line and last_line.endswith("pip install hmmlearn")


@pytest.mark.parametrize("value", ["9" * 5000, "[" * 5000], ids=["digits", "brackets"])
def test_an_endless_number_or_nesting_is_not_toml(tmp_path, value):
    (path := tmp_path / "mine.toml").write_text(f"[mine]\nclips = {value}\n")
    with pytest.raises(InputError, match="is not TOML"):
        find_recipe(path)
