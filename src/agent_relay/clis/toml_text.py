"""Changing a TOML document's value while its layout and comments stay as they were."""

import re
import tomllib
from typing import Any

import tomlkit


def rewrite(text: str, value: dict[str, Any]) -> str:
    document = tomlkit.parse(text)
    _update_table(document, tomllib.loads(text), value)
    rewritten = tomlkit.dumps(document)
    return re.sub(r"\r?\n", "\r\n", rewritten) if "\r\n" in text else rewritten


def _update_table(table: Any, old: dict[str, Any], new: dict[str, Any]) -> None:
    for key in old.keys() - new.keys():
        del table[key]
    for key, value in new.items():
        present = old.get(key)
        if present == value:
            continue
        if isinstance(present, dict) and isinstance(value, dict):
            _update_table(table[key], present, value)
        elif isinstance(present, list) and isinstance(value, list):
            _update_array(table[key], present, value)
        else:
            table[key] = value


def _update_array(array: Any, old: list[Any], new: list[Any]) -> None:
    kept = 0
    for item in old:
        if new[kept : kept + 1] == [item]:
            kept += 1
        else:
            del array[kept]
    for item in new[kept:]:
        array.append(item)
