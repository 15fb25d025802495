"""Python functions as a model's tools."""

import inspect
import json
import re
from collections.abc import Callable
from typing import Any, cast

from pydantic import PydanticUserError, TypeAdapter, validate_call
from pydantic_core import to_jsonable_python

from agent_relay.errors import RelayError
from agent_relay.model.text import well_formed


class Tool:
    """Its schema comes from the annotations, and its description from the docstring."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.name = getattr(function, "__name__", repr(function))
        if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]{0,63}", self.name):
            raise RelayError(
                f"A tool needs a plain name of ASCII letters, which {self.name} lacks."
            )
        try:
            parameters = TypeAdapter(cast(Any, function)).json_schema()
        except PydanticUserError as error:
            raise RelayError(f"The arguments of {self.name} cannot be given in JSON.") from error
        described = {"name": self.name, "description": inspect.getdoc(function) or ""}
        self.schema = {"type": "function", "function": described | {"parameters": parameters}}
        self.call = validate_call(function)
        self.is_async = inspect.iscoroutinefunction(function)


def as_text(value: object) -> str:
    if not isinstance(value, str):
        value = json.dumps(to_jsonable_python(value, fallback=str), ensure_ascii=False)
    return well_formed(value)
