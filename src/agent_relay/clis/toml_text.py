"""Changing a TOML document's value while its layout and comments stay as they were."""

import json
import re
import tomllib
from collections.abc import Callable
from contextlib import suppress
from typing import Any

Spelling = Callable[[Any], Any]


def inline(value: Any) -> str:
    if isinstance(value, dict):
        members = (f"{inline(key)} = {inline(item)}" for key, item in value.items())
        return f"{{{', '.join(members)}}}"
    if isinstance(value, list):
        return f"[{', '.join(map(inline, value))}]"
    return json.dumps(value, ensure_ascii=False)


def rewrite(text: str, value: dict[str, Any]) -> str:
    """New tables get headers, unless one among dotted keys would capture the keys after it."""
    with suppress(ValueError):
        if tomllib.loads(rewritten := _rewrite(text, value, lambda new: new)) == value:
            return rewritten
    import tomlkit

    return _rewrite(text, value, lambda new: tomlkit.value(inline(new)))


def _rewrite(text: str, value: dict[str, Any], spell: Spelling) -> str:
    import tomlkit

    document = tomlkit.parse(text)
    _update_table(document, tomllib.loads(text), value, spell)
    rewritten = tomlkit.dumps(document)
    return re.sub(r"\r?\n", "\r\n", rewritten) if "\r\n" in text else rewritten


def _update_table(table: Any, old: dict[str, Any], new: dict[str, Any], spell: Spelling) -> None:
    for key in old.keys() - new.keys():
        del table[key]
    for key, value in new.items():
        present = old.get(key)
        if present == value:
            continue
        if isinstance(present, dict) and isinstance(value, dict):
            _update_table(table[key], present, value, spell)
        elif isinstance(present, list) and isinstance(value, list):
            _update_array(table[key], present, value)
        else:
            table[key] = spell(value)


def _update_array(array: Any, old: list[Any], new: list[Any]) -> None:
    kept = 0
    for item in old:
        if new[kept : kept + 1] == [item]:
            kept += 1
        else:
            del array[kept]
    for item in new[kept:]:
        array.append(item)
