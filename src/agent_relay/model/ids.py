"""Identifiers. Derived ones are the same on every machine."""

import re
from _blake2 import blake2b  # `hashlib` has the same one, but first loads OpenSSL
from uuid import uuid4


def digest(data: bytes | str, size: int = 12) -> str:
    return blake2b(data.encode() if isinstance(data, str) else data, digest_size=size).hexdigest()


def derived_uuid(seed: str) -> str:
    digits = digest(seed, 16)
    return f"{digits[:8]}-{digits[8:12]}-4{digits[13:16]}-8{digits[17:20]}-{digits[20:]}"


def random_uuid() -> str:
    return str(uuid4())


def is_uuid(text: str) -> bool:
    return re.fullmatch(r"(?i)[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", text) is not None
