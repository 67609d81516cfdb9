from tests.biometrics.training.trainer.conftest import one_thread  # noqa: F401
