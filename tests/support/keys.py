"""Made-up secrets in the vendors' formats, built at run time so that no scanner trips on them."""

import random
import string

ALNUM = string.ascii_letters + string.digits
URL_SAFE = ALNUM + "_-"
BASE32 = string.ascii_uppercase + "234567"
HEX = "0123456789abcdef"

FORMATS = {
    "anthropic": ("sk-ant-api03-", (URL_SAFE, 93), "AA"),
    "openai": ("sk-proj-", (URL_SAFE, 156)),
    "openai-legacy": ("sk-", (ALNUM, 48)),
    "openrouter": ("sk-or-v1-", (HEX, 64)),
    "github": ("ghp_", (ALNUM, 36)),
    "github-app": ("ghs_", (ALNUM, 36)),
    "github-fine-grained": ("github_pat_", (ALNUM, 22), "_", (ALNUM, 59)),
    "gitlab": ("glpat-", (URL_SAFE, 20)),
    "aws": ("AKIA", (BASE32, 16)),
    "google": ("AIza", (URL_SAFE, 35)),
    "google-oauth": ("ya29.", (URL_SAFE, 120)),
    "slack": ("xoxb-", (string.digits, 12), "-", (string.digits, 13), "-", (ALNUM, 24)),
    "slack-webhook": (
        "hooks.slack.com/services/T",
        (BASE32, 10),
        "/B",
        (BASE32, 10),
        "/",
        (ALNUM, 24),
    ),
    "stripe": ("sk_live_", (ALNUM, 99)),
    "npm": ("npm_", (ALNUM, 36)),
    "pypi": ("pypi-AgEI", (URL_SAFE, 150)),
    "hugging-face": ("hf_", (string.ascii_letters, 34)),
    "groq": ("gsk_", (ALNUM, 52)),
    "sendgrid": ("SG.", (URL_SAFE, 22), ".", (URL_SAFE, 43)),
    "age": ("AGE-SECRET-KEY-1", (BASE32, 58)),
    "glm": ((HEX, 32), ".", (ALNUM, 16)),
    "telegram": ((string.digits, 10), ":AA", (URL_SAFE, 33)),
    "discord": ("MT", (ALNUM, 24), ".", (URL_SAFE, 6), ".", (URL_SAFE, 38)),
    "vault": ("hvs.", (URL_SAFE, 95)),
    "azure-client": ((ALNUM, 3), "8Q~", (URL_SAFE + ".~", 33), "a"),
    "terraform": ((ALNUM, 14), ".atlasv1.", (ALNUM, 67)),
    "airtable": ("pat", (ALNUM, 14), ".", (HEX, 64)),
    "mailchimp": ((HEX, 32), "-us14"),
    "databricks": ("dapi", (HEX, 32)),
    "shopify": ("shpat_", (HEX, 32)),
    "doppler": ("dp.st.prod.", (ALNUM, 43)),
    "jwt": ("eyJ", (URL_SAFE, 33), ".eyJ", (URL_SAFE, 80), ".", (URL_SAFE, 43)),
}


def make_key(vendor="anthropic", seed=0):
    chance = random.Random(f"{vendor}:{seed}")
    return "".join(
        piece if isinstance(piece, str) else "".join(chance.choices(piece[0], k=piece[1]))
        for piece in FORMATS[vendor]
    )
