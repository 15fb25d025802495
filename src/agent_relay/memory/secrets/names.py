"""What a name says of its value: `DB_PASS` holds a password, `PASSWORD_FILE` holds none."""

import re
from functools import lru_cache
from typing import Literal

from agent_relay.memory.secrets.values import word_set

Role = Literal["password", "secret", "key", "maybe key"]
"""A password may be any text. A secret too, but that name is also given to references to one.
A key is generated. What may be a key may as well be an id or a hash."""

STEMS = (
    r"p(?:ass(?!e[ds]|ing)|w|sk|epper|at\b)",
    r"k(?:ey(?!board|word|code)|en(?!s\W{1,4}\d+\b|iz)(?<=token)"
    r"|(?<=sk)(?![a-z-])(?<![^\\][a-z]sk))",
    "cre[td]",
    "auth(?!en|or(?!iz))",
    "salt",
)
"""Every name below holds one of these. Each starts with a literal, which is found many times faster
than one of several."""

# How a word of the name ends, as in PGPASSWORD and apikey.
_ENDINGS: dict[Role, tuple[str, ...]] = {
    "password": (
        *("password", "passwd", "passphrase", "passcode", "passwort", "pwd", "psk"),
        *("requirepass", "storepass", "keypass", "sshpass", "dbpass", "rootpw", "bindpw"),
        *("sqlpass", "rootpass", "adminpass", "userpass", "mailpass", "smtppass", "ftppass"),
    ),
    "secret": ("secret", "secretkey"),
    "key": ("key", "token"),
}
_WHOLE_WORDS: dict[str, Role] = {
    **dict.fromkeys(["pass", "passe", "pw", "passwords", "masterauth", "rediscliauth"], "password"),
    **dict.fromkeys(["salt", "pepper"], "secret"),
    **dict.fromkeys(["auth", "authorization", "credential", "credentials", "creds"], "key"),
    **dict.fromkeys(["pat", "secrets"], "key"),
    **dict.fromkeys(["keys", "tokens", "sk"], "maybe key"),
}
# Before `key`, these say that it is a secret one. In capitals, any word does that is not below.
_SECRET_KEYS = word_set(
    "access account activation admin aes api apis app application auth client consumer crypto"
    " decryption deploy developer encrypt encryption functions hmac ingest integration jwt licence"
    " license machine master preshared priv private recovery role routing sas secret secure"
    " security server service shared sign signing subscription unseal validation webhook write"
)
# Before each of these names, these words say that it is no secret.
_HARMLESS = {
    "key": word_set(
        "cache commit content dedup dedupe file foreign gpg group hash host id idempotency index"
        " item lock lookup message object partition pub public publishable query range recv request"
        " row site sort thread trace unique"
    ),
    "token": word_set(
        "cancel cancellation continuation cursor idempotency next page pagination request resume"
    ),
    "pass": word_set("first last next render second"),
}
# After the name, these leave it the name of the secret itself, as in SECRET_KEY_BASE.
_VARIANTS = word_set(
    "b base basic confirm confirmation data dev encoded hex key live local new old plain primary"
    " prod production raw secondary staging str string test text txt value"
)
# After the name, these make it that of something about the secret.
_PROPERTIES = word_set(
    "address algorithm arn chars checksum digest dir domain endpoint env field file fingerprint"
    " format hash header host id ids len length method name path pattern prefix re ref regex sha"
    " type uri url user username uuid var version"
)


@lru_cache(maxsize=4096)
def role_of(name: str) -> Role | None:
    if "1password" in name.lower():
        return None
    words = [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)]
    roles = [(at, role) for at, word in enumerate(words) if (role := _role_of_word(word))]
    if not roles:
        return None
    at, role = roles[-1]
    word, before, after = words[at], words[at - 1] if at else "", words[at + 1 :]
    if (word, *after) in (("secret", "id"), ("auth", "code")):  # Vault's and some mail services'
        return "key"
    if not _VARIANTS.issuperset(after):
        is_clear = name.isupper() or role == "password" or before == "api"
        return "key" if is_clear and _PROPERTIES.isdisjoint(after) else None
    if before in _HARMLESS.get(word if word == "pass" else word.removesuffix("s"), ()):
        return None
    if word == "pat" and not name.isupper():
        return None
    if word in ("key", "keys") and before == "secret":
        return "secret"
    if word in ("key", "keys") and (before in _SECRET_KEYS or (before and name.isupper())):
        return "key"
    if word.endswith("key") and word.removesuffix("key") not in _SECRET_KEYS:
        return "key" if name.isupper() and word != "key" else "maybe key"
    return role


def _role_of_word(word: str) -> Role | None:
    if word in ("pubkey", "publickey", "hotkey", "oldpwd"):
        return None
    by_ending = (role for role, endings in _ENDINGS.items() if word.endswith(endings))
    return _WHOLE_WORDS.get(word) or next(by_ending, None)
