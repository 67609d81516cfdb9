import pytest
from threadpoolctl import threadpool_limits


@pytest.fixture(scope="module", autouse=True)
def one_thread():
    """These matrices are tiny, and a pool of threads would spend its time waiting."""
    with threadpool_limits(1):
        yield
