import pytest
import torch


@pytest.fixture(autouse=True)
def one_thread():
    """Sums are only repeatable to the bit with the same number of threads."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(before)
