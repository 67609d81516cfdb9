import csv
import os
import signal
import socket
import subprocess
import sys

import pytest
import torch
from PIL import Image
from safetensors.torch import load_file

from testkit.environment import ROOT
from tests.biometrics.training.tiny_networks import PLAIN, error, same_weights, tiny, trained
from voxseal_biometrics.training.components import RunConfig
from voxseal_biometrics.training.trainer.loop import optimise
from voxseal_errors import InputError

LOOPBACK = {"OMP_NUM_THREADS": "1", "GLOO_SOCKET_IFNAME": "lo", "NCCL_SOCKET_IFNAME": "lo"}


def fitted_line(run, steps=100, rate=0.2, **more):
    line = torch.nn.Linear(2, 1, bias=False)
    torch.nn.init.zeros_(line.weight)

    def loss(rng):
        points = torch.randn(16, 2) + rng.normal()
        return (line(points)[:, 0] - points @ torch.tensor([2.0, -1.0])).square().mean()

    optimise(line, loss, run, name="line", steps=steps, rate=rate, **more)
    return line.weight[0].tolist()


def test_it_finds_a_known_line_and_the_seed_alone_decides_the_way_there():
    found = fitted_line(RunConfig(seed=1))
    assert found == pytest.approx([2, -1], abs=0.03)
    assert found == fitted_line(RunConfig(seed=1)) != fitted_line(RunConfig(seed=2))


def test_it_leaves_curves_shows_progress_and_refuses_a_checkpoint_that_is_not_its_own(tmp_path, capsys):
    fitted_line(RunConfig(folder=tmp_path, progress=True), steps=10, validate=lambda: 0.25)
    assert "10/10" in capsys.readouterr().err
    assert sorted(path.name for path in tmp_path.iterdir()) == ["line.checkpoint", "line.csv", "line.png"]
    rows = list(csv.DictReader((tmp_path / "line.csv").read_text().splitlines()))
    assert [row["validation_error"] for row in rows] == ["", "0.25"] * 5
    assert float(rows[-1]["loss"]) < float(rows[0]["loss"])
    with Image.open(tmp_path / "line.png") as picture:
        picture.verify()

    for run, steps in ((RunConfig(folder=tmp_path), 11), (RunConfig(seed=1, folder=tmp_path), 10)):
        with pytest.raises(InputError, match="another seed, recipe or version"):
            fitted_line(run, steps)
    (tmp_path / "line.checkpoint").write_bytes((tmp_path / "line.checkpoint").read_bytes()[:-9])
    with pytest.raises(InputError, match="damaged"):
        fitted_line(RunConfig(folder=tmp_path), 10)


def test_a_run_that_diverges_says_so():
    with pytest.raises(InputError, match="lower the rate"):
        fitted_line(RunConfig(), rate=1e30)


def launched(*arguments):
    return subprocess.run(
        [sys.executable, *map(str, arguments)], cwd=ROOT, env=os.environ | LOOPBACK, timeout=300
    )


def test_a_killed_run_resumes_to_the_weights_of_an_undisturbed_one(speech, tmp_path):
    assert (
        launched("-m", "tests.biometrics.training.tiny_networks", "die", tmp_path).returncode
        == -signal.SIGKILL
    )
    assert load_file(tmp_path / "x-vector.checkpoint")["done"] == 3
    resumed, undisturbed = trained(run=RunConfig(folder=tmp_path))[0], trained()[0]
    assert same_weights(resumed.state_dict(), undisturbed.state_dict())
    assert not same_weights(resumed.state_dict(), tiny()[0].state_dict())


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_two_processes_learn_one_model_and_need_no_shared_disk(speech, tmp_path, device):
    if device == "cuda" and torch.cuda.device_count() < 2:
        pytest.skip("this needs two GPUs")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    torchrun = (
        f"-m torch.distributed.run --nproc-per-node 2 --master-addr 127.0.0.1 --master-port {port}".split()
    )
    assert (
        launched(
            *torchrun, "-m", "tests.biometrics.training.tiny_networks", "together", tmp_path, device
        ).returncode
        == 0
    )
    leader, *others = (
        load_file(tmp_path / name) for name in ("first-0", "first-1", "resumed-0", "resumed-1")
    )
    assert all(same_weights(leader, other) for other in others)
    assert not same_weights(leader, trained()[0].state_dict())
    assert not (tmp_path / "machine-1").exists()
    # One process pulls the point to 0 and the other to 1.
    assert [load_file(tmp_path / f"point-{rank}")["0"] for rank in (0, 1)] == pytest.approx(
        [0.5, 0.5], abs=0.02
    )


@pytest.mark.gpu
@pytest.mark.parametrize(
    "name", ["x-vector", "lstm", "cnn-gru", "sincnet", "late-fusion", "denoising-autoencoder"]
)
def test_a_network_learns_on_cuda_and_comes_back_to_the_cpu(speech, name):
    assert error(*trained(name, RunConfig(device="cuda"), steps=300)) < 0.2


@pytest.mark.gpu
def test_on_cuda_a_network_is_pruned_and_trained_with_a_curriculum_and_its_checkpoints_load(speech, tmp_path):
    parent, extract = trained(steps=100, **PLAIN)
    options = {
        "keep": 0.5,
        "curriculum": 1,
        "steps": 100,
        "run": RunConfig(0, "cuda", tmp_path, source=parent),
    }
    first, again = trained(**options)[0], trained(**options)[0]
    assert same_weights(first.state_dict(), again.state_dict())
    assert error(first, extract) < 0.2
