"""Identifiers. Derived ones are the same on every machine."""

import os
from hashlib import blake2b


def digest(data: bytes | str, size: int = 12) -> str:
    return blake2b(data.encode() if isinstance(data, str) else data, digest_size=size).hexdigest()


def derived_uuid(seed: str) -> str:
    return _as_uuid(digest(seed, 16))


def random_uuid() -> str:
    return _as_uuid(os.urandom(16).hex())


def _as_uuid(digits: str) -> str:
    # Importing `uuid` costs more than all of a small handoff's reading.
    return f"{digits[:8]}-{digits[8:12]}-4{digits[13:16]}-8{digits[17:20]}-{digits[20:]}"
