"""Our msgspec structs as FastAPI's bodies, answers and OpenAPI schemas."""

import json
import math
from collections.abc import Iterator
from typing import Any

import msgspec
from fastapi import Depends, HTTPException, Request, Response
from msgspec import Struct
from starlette.requests import ClientDisconnect

from agent_relay.model.text import well_formed

MAX_BODY_BYTES = 8 << 20
MAX_DEPTH = 64
MAX_VALUES = 200_000

_REF = "#/components/schemas/{name}"
_TOO_DEEP = f"The body is nested deeper than the limit of {MAX_DEPTH} levels."
_PROBLEMS = {
    400: "The body is not JSON.",
    401: "The token is missing or wrong.",
    403: "The Host or Origin is foreign.",
    404: "There is no such session, message or folder.",
    409: "The request conflicts with what is stored.",
    413: f"The body is over {MAX_BODY_BYTES >> 20} MiB.",
    422: "A field is wrong; `detail` names it.",
    503: "The store cannot be used at present.",
}


class Problem(Struct):
    detail: str


def answer(value: Struct, status: int = 200) -> Response:
    return Response(msgspec.json.encode(value), status, media_type="application/json")


def body_of(shape: type[Struct]) -> Any:
    async def parse(request: Request) -> Struct:
        return _decode(await _read(request), shape)

    return Depends(parse)


class Schemas:
    """Collects the structs that routes name, for the OpenAPI document."""

    def __init__(self) -> None:
        self._shapes: list[type[Struct]] = []

    def route(self, gives: type[Struct], takes: type[Struct] | None = None) -> dict[str, Any]:
        """Arguments for a route's decorator."""
        responses = {200: {"description": "Done.", **self._content(gives)}}
        for status, text in _PROBLEMS.items():
            responses[status] = {"description": text, **self._content(Problem)}
        body = {"requestBody": {"required": True, **self._content(takes)}} if takes else None
        return {"responses": responses, "openapi_extra": body, "response_class": Response}

    def components(self) -> dict[str, Any]:
        return msgspec.json.schema_components(self._shapes, ref_template=_REF)[1]

    def _content(self, shape: type[Struct]) -> dict[str, Any]:
        self._shapes.append(shape)
        schema = {"$ref": _REF.format(name=shape.__name__)}
        return {"content": {"application/json": {"schema": schema}}}


async def _read(request: Request) -> bytearray:
    body = bytearray()
    _require_small(int(request.headers.get("content-length", 0)))
    try:
        async for chunk in request.stream():
            body += chunk
            _require_small(len(body))
    except ClientDisconnect as error:
        raise HTTPException(400, "The body was cut short.") from error
    return body


def _require_small(size: int) -> None:
    if size > MAX_BODY_BYTES:
        raise HTTPException(413, f"The body is over the limit of {MAX_BODY_BYTES >> 20} MiB.")


def _decode(body: bytearray, shape: type[Struct]) -> Struct:
    # msgspec would refuse a lone surrogate without saying in which field it is.
    try:
        value = json.loads(body.decode("utf-8-sig"))
    except RecursionError as error:
        raise HTTPException(422, _TOO_DEEP) from error
    except ValueError as error:
        raise HTTPException(400, f"The body is not JSON in UTF-8: {error}.") from error
    for count, (path, item) in enumerate(_walk(value, ())):
        if count == MAX_VALUES:
            raise HTTPException(422, f"The body is over the limit of {MAX_VALUES:,} values.")
        if fault := _fault(item, len(path)):
            steps = (f"[{step}]" if isinstance(step, int) else f".{step[:40]}" for step in path[:8])
            raise HTTPException(422, well_formed(f"{fault} - at `${''.join(steps)}`"))
    try:
        return msgspec.convert(value, shape)
    except msgspec.ValidationError as error:
        raise HTTPException(422, str(error)) from error


def _walk(value: Any, path: tuple[str | int, ...]) -> Iterator[tuple[tuple[str | int, ...], Any]]:
    yield path, value
    if isinstance(value, dict):
        for name, item in value.items():
            yield path, name
            yield from _walk(item, (*path, name))
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from _walk(item, (*path, index))


def _fault(item: object, depth: int) -> str:
    if depth > MAX_DEPTH:
        return _TOO_DEEP.removesuffix(".")
    if isinstance(item, str) and well_formed(item) != item:
        return "The text holds a lone surrogate, which is not Unicode"
    if isinstance(item, float) and not math.isfinite(item):
        return "The number is not finite"
    return ""
