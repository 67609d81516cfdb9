import pytest
import torch
from safetensors.torch import save_file

from voxseal_biometrics.training.fusion import build_system
from voxseal_biometrics.training.recipe import find_recipe
from voxseal_biometrics.training.serialisation import load_state
from voxseal_biometrics.training.stored import ScoreScale, SystemManifest, load_system, write_system
from voxseal_errors import InputError


@pytest.mark.parametrize(
    "cohort",
    [
        torch.full((3, 40), torch.nan),
        torch.ones(3, 40, dtype=torch.complex64),
        torch.ones(3, 39),
        torch.tensor(1.0),
    ],
)
def test_a_resizable_buffer_loads_at_any_length_but_not_with_nan_or_another_dtype_or_width(tmp_path, cohort):
    system, path = build_system(find_recipe("cohort")), tmp_path / "state"
    save_file(system.state_dict() | {"back_end.cohort": torch.ones(5, 40)}, path)
    load_state(system, path)
    assert system.back_end.cohort.sum() == 200
    save_file(system.state_dict() | {"back_end.cohort": cohort}, path)
    with pytest.raises(InputError, match="damaged"):
        load_state(system, path)


def test_a_system_is_its_owners_alone_and_no_threshold_accepts_everyone(tmp_path):
    recipe, scale, folder = find_recipe("cohort"), ScoreScale(centre=0, spread=1), tmp_path / "mine"
    manifest = SystemManifest(
        name="a", recipe=recipe, unservable="", scale=scale, threshold=0.5, false_accept_rate=0.1
    )
    write_system(folder, manifest, build_system(recipe))
    assert load_system(folder).threshold == 0.5 and folder.stat().st_mode & 0o077 == 0
    (path := folder / "system.json").write_text(path.read_text().replace(": 0.5", ": -Infinity"))
    with pytest.raises(InputError, match="damaged"):
        load_system(folder)
