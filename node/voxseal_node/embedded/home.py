"""Where the embedded network lives under VOXSEAL_HOME, and whether it is running."""

from pathlib import Path
from typing import Literal

from filelock import FileLock, Timeout

from voxseal_errors import UnavailableError
from voxseal_node.network import NamedModel, Network
from voxseal_node.protocol.wire import Message
from voxseal_node.storage import files


class ModelChoice(Message):
    """Made when the network is created or adopts a model. Enrollments mean nothing under any other."""

    version: Literal[1] = 1
    name: str
    weights: Path | None = None
    adopted: NamedModel | None = None
    """Takes the place of the network file's model at the next start."""


class EmbeddedHome:
    def __init__(self, home: Path) -> None:
        self.folder = home / "embedded"
        self.network_file = self.folder / "network.json"
        self.model_file = self.folder / "model.json"
        self.api_key_file = self.folder / "api-key"
        """Made afresh at each start, so that this user's commands can act as the service."""
        self.copies = self.folder / "copies"
        self.running = FileLock(home / "embedded.lock", thread_local=False)

    def model_choice(self) -> ModelChoice | None:
        return (
            files.read_message(self.model_file, ModelChoice, "the model file")
            if self.folder.exists()
            else None
        )

    def network(self) -> Network:
        """Only while it runs: afterwards some other program may have its port, and must not be sent audio."""
        if self.network_file.exists():
            try:
                with self.running.acquire(blocking=False):
                    pass
            except Timeout:
                return Network.read(self.network_file)
        raise UnavailableError(
            "no network is running; start one with `voxseal up`, or name one with --network"
        )
