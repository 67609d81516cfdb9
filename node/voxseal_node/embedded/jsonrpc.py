"""JSON-RPC 2.0 over HTTP: requests, notifications, batches and the standard errors."""

import json
from collections.abc import Callable
from typing import Any, Literal

from pydantic import BaseModel, StrictFloat, StrictInt, ValidationError
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

Dispatch = Callable[[str, list[Any]], Any]
"""Takes a method and its parameters. Returns the result, or raises JsonRpcError."""


class JsonRpcError(Exception):
    def __init__(self, code: int, message: str, data: str | None = None) -> None:
        super().__init__(message)
        self.body = {"code": code, "message": message} | ({} if data is None else {"data": data})


class _Request(BaseModel, allow_inf_nan=False):
    jsonrpc: Literal["2.0"]
    id: StrictInt | StrictFloat | str | None = None
    method: str
    params: list[Any] | dict[str, Any] = []


def json_rpc_app(path: str, dispatch: Dispatch) -> Starlette:
    async def endpoint(request: Request) -> Response:
        return await run_in_threadpool(respond, await request.body(), dispatch)

    return Starlette(routes=[Route(path, endpoint, methods=["POST"])])


def respond(body: bytes, dispatch: Dispatch) -> Response:
    reply = _reply_to_body(body, dispatch)
    # Escaped to ASCII, because a caller's id may hold half a surrogate pair, which UTF-8 cannot.
    return Response(json.dumps(reply), media_type="application/json") if reply else Response(status_code=204)


def _reply_to_body(body: bytes, dispatch: Dispatch) -> object:
    try:
        sent = json.loads(body)
    except (ValueError, RecursionError):
        return _error_reply(None, JsonRpcError(-32700, "the request is not JSON"))
    if sent and isinstance(sent, list):
        return [reply for one in sent if (reply := _reply(one, dispatch))]
    return _reply(sent, dispatch)


def _reply(sent: object, dispatch: Dispatch) -> dict[str, Any] | None:
    try:
        request = _Request.model_validate(sent)
    except ValidationError:
        return _error_reply(None, JsonRpcError(-32600, "this is not a JSON-RPC 2.0 request"))
    try:
        if isinstance(request.params, dict):
            raise JsonRpcError(-32602, "give the parameters as a list")
        reply = {"jsonrpc": "2.0", "id": request.id, "result": dispatch(request.method, request.params)}
    except JsonRpcError as error:
        reply = _error_reply(request.id, error)
    return reply if "id" in request.model_fields_set else None  # One with no id is a notification.


def _error_reply(id_: object, error: JsonRpcError) -> dict[str, Any]:
    return {"jsonrpc": "2.0", "id": id_, "error": error.body}
