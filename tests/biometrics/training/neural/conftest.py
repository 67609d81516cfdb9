from tests.biometrics.training.learning.conftest import one_thread  # noqa: F401
