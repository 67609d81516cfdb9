import pytest
import torch

from voxseal_biometrics.training.trainer.distributed import require_gpu_per_process
from voxseal_errors import InputError


@pytest.mark.parametrize(("device", "gpus"), [("cuda", 1), ("cuda:0", 2)])
def test_two_processes_share_a_processor_but_not_a_gpu(monkeypatch, device, gpus):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: gpus)
    require_gpu_per_process(device)
    monkeypatch.setenv("LOCAL_WORLD_SIZE", "2")
    require_gpu_per_process("cpu")
    with pytest.raises(InputError, match="a GPU each"):
        require_gpu_per_process(device)
