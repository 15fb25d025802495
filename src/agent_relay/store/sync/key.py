"""The one secret that a user's machines share. It encrypts objects and disguises their names."""

import hmac
from typing import Self

import pyrage

from agent_relay.errors import RelayError


class Key:
    def __init__(self, identity: pyrage.x25519.Identity) -> None:
        self._identity = identity
        # Never published, so only a holder of the key can write what we will read.
        self._recipient = identity.to_public()
        self.secret = str(identity)
        self.id = self.disguise("key", "")

    @classmethod
    def generate(cls) -> Self:
        return cls(pyrage.x25519.Identity.generate())

    @classmethod
    def parse(cls, text: str, source: str) -> Self:
        """The key alone, or a file as `age-keygen` writes it."""
        lines = (line.strip() for line in text.lstrip("\ufeff").splitlines())
        secret = "".join(line for line in lines if not line.startswith("#"))
        try:
            return cls(pyrage.x25519.Identity.from_str(secret.upper()))
        except (pyrage.IdentityError, UnicodeError) as error:
            raise RelayError(
                f"{source} is no sync key. Give the whole line that `agent-relay sync key` prints"
                " on your other machine: it starts with AGE-SECRET-KEY-1."
            ) from error

    def disguise(self, purpose: str, name: str) -> str:
        named = f"{purpose}:{name}".encode(errors="surrogateescape")
        return hmac.digest(self.secret.encode(), named, "sha256")[:12].hex()

    def encrypt(self, data: bytes) -> bytes:
        return bytes(pyrage.encrypt(data, [self._recipient]))

    def decrypt(self, data: bytes) -> bytes | None:
        """None if it is cut short, altered, or not for this key."""
        try:
            return bytes(pyrage.decrypt(data, [self._identity]))
        except (pyrage.DecryptError, OSError):
            return None
