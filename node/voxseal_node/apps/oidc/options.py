"""A service's settings for the sign-in page, kept in the database so that replicas share them."""

from typing import Literal

from pydantic import Field

from voxseal_node.apps.oidc.codes import Alternative
from voxseal_node.apps.store import Store
from voxseal_node.protocol.wire import Message


class SignInOptions(Message):
    version: Literal[1] = 1
    alternatives: tuple[Alternative, ...] = ("service-code",)
    help: str = Field(default="", max_length=500)
    """How to reach the service, for someone who is locked out."""
    enrollment_days: int = Field(default=365, ge=1, le=5 * 365)

    @classmethod
    def read(cls, store: Store) -> "SignInOptions":
        with store.database.connection() as connection:
            row = connection.row("SELECT options FROM sign_in_options")
        return cls.model_validate_json(row.options) if row else cls()

    def save(self, store: Store) -> None:
        with store.database.connection() as connection:
            sql = (
                "INSERT INTO sign_in_options VALUES (1, :json) ON CONFLICT (id) DO UPDATE SET options = :json"
            )
            connection.run(sql, json=self.model_dump_json())
