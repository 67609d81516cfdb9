from tests.biometrics.systems.training.conftest import one_thread  # noqa: F401
