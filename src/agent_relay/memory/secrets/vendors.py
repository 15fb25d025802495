"""Tokens that show by their own shape what they are, wherever they stand."""

import re
from collections.abc import Iterator

from agent_relay.memory.secrets.values import JUDGED, Secret, is_random

# A token is one of these prefixes and 16 or more random characters. The first that fits counts.
PREFIXES = {
    "Anthropic key": "sk-ant-",
    "OpenRouter key": "sk-or-v1-",
    "Stripe key": "sk_live_ sk_test_ rk_live_ rk_test_",
    "API key": "sk- sk_",
    "GitHub token": "ghp_ gho_ ghu_ ghs_ ghr_ github_pat_",
    "GitLab token": "glpat- gldt- glrt- glptt- glcbt- gloas- glsoat- glagent- glft- GR1348941",
    "AWS key id": "AKIA ASIA",
    "AWS key": "ABSK bedrock-api-key-",
    "Google key": "AIza",
    "Google token": "ya29.",
    "Google client secret": "GOCSPX-",
    "Slack token": "xoxa- xoxb- xoxc- xoxd- xoxe- xoxe. xoxp- xoxr- xoxs- xapp-",
    "webhook secret": "whsec_",
    "npm token": "npm_",
    "PyPI token": "pypi-Ag",
    "RubyGems key": "rubygems_",
    "NuGet key": "oy2",
    "Clojars token": "CLOJARS_",
    "Artifactory token": "AKCp cmVmdGtuOj",
    "Docker token": "dckr_pat_ dckr_oat_",
    "Hugging Face token": "hf_ api_org_",
    "Groq key": "gsk_",
    "xAI key": "xai-",
    "Perplexity key": "pplx-",
    "Replicate token": "r8_",
    "Cerebras key": "csk-",
    "Fireworks key": "fw_",
    "Together key": "tgp_v1_",
    "NVIDIA key": "nvapi-",
    "LangSmith key": "lsv2_",
    "Pinecone key": "pcsk_",
    "Tavily key": "tvly-",
    "Jina key": "jina_",
    "Databricks token": "dapi",
    "SendGrid key": "SG.",
    "Brevo key": "xkeysib- xsmtpsib-",
    "DigitalOcean token": "dop_v1_ doo_v1_ dor_v1_",
    "Cloudflare token": "eyJhIjoi",
    "Heroku key": "HRKU-",
    "Fly.io token": "fo1_ fm1r_ fm2_",
    "Netlify token": "nfp_",
    "Render key": "rnd_",
    "Vercel token": "vercel_blob_rw_ vck_ vcp_",
    "Supabase key": "sbp_ sb_secret_",
    "PlanetScale token": "pscale_",
    "Neon key": "napi_",
    "Vault token": "hvs. hvb. hvr.",
    "Doppler token": "dp.pt. dp.st. dp.ct. dp.sa.",
    "1Password token": "ops_eyJ",
    "Pulumi token": "pul-",
    "Tailscale key": "tskey-",
    "Grafana token": "glc_ glsa_ eyJrIjoi",
    "Sentry token": "sntrys_ sntryu_",
    "New Relic key": "NRAK- NRII- NRAA-",
    "Dynatrace token": "dt0c01.",
    "PostHog key": "phx_",
    "Sonar token": "squ_ sqp_ sqa_",
    "CircleCI token": "CCIPAT_ CCIPRJ_",
    "Buildkite token": "bkua_",
    "Sourcegraph token": "sgp_",
    "Atlassian token": "ATATT3 ATCTT3 ATBB",
    "Linear key": "lin_api_ lin_oauth_",
    "Notion token": "ntn_ secret_",
    "Figma token": "figd_",
    "Postman key": "PMAK-",
    "HubSpot token": "pat-na1- pat-eu1-",
    "Shopify token": "shpat_ shpca_ shppa_ shpss_",
    "Square token": "sq0atp- sq0csp-",
    "Mapbox token": "sk.eyJ",
    "Dropbox token": "sl.u. sl.B",
    "Alibaba key id": "LTAI",
    "age key": "AGE-SECRET-KEY-1",
}
# Tokens that a prefix does not tell: the kind, what the word must hold, and its shape.
SHAPES = (
    ("JSON web token", ".eyJ", r"eyJ[\w-]{10,}+\.eyJ[\w-]{10,}+\.[\w-]{20,}"),
    ("Discord token", ".", r"[MNO][\w-]{23,27}\.[\w-]{6}\.[\w-]{27,}"),
    ("GLM key", ".", r"[0-9a-f]{32}\.[A-Za-z0-9]{16}\b"),
    ("Airtable token", "pat", r"pat[A-Za-z0-9]{14}\.[0-9a-f]{64}"),
    ("Terraform token", ".atlasv1.", r"\w{14}\.atlasv1\.[\w=-]{40,}"),
    ("Mailchimp key", "-us", r"[0-9a-f]{32}-us\d\d?\b"),
    ("Mailgun key", "key-", r"key-[0-9a-f]{32}\b"),
    ("Resend key", "re_", r"re_[A-Za-z0-9]{8}_[A-Za-z0-9]{24}\b"),
    ("Facebook token", "EAA", r"EAA[A-Za-z0-9]{60,400}(?![\w+/=-])"),
    ("Azure key", "JQQJ99", r"[A-Za-z0-9]{52}JQQJ99[A-Za-z0-9]{18,}"),
    ("private key", "LS0tLS1CRUdJTi", r"LS0tLS1CRUdJTiB(?:SU0Eg|QUklW|FQyBQ|PUEVO)[\w+/=]+"),
)

_SHORTEST_SHAPE = 36
_SHORTEST_WORD = b"w" * 19
_LEAST_RANDOM = 16
_WORD_SHAPE = bytes(b"w"[0] if chr(c).isalnum() or c in b"_-." else b" "[0] for c in range(256))
_KINDS = {prefix: kind for kind, prefixes in PREFIXES.items() for prefix in prefixes.split()}
_HEADS = frozenset(prefix[:3] for prefix in _KINDS)
# What is left in front of a word by an escape, as in `\\n` and `%3D`, or by `${KEY:-`.
_LEFTOVER = r"(?<=\\)[nrt]|(?<=%)[0-9A-F]{2}|[._-]*"
_TOKEN = r"[\w+/-]*+(?:\.[\w+/-]++)*+(?:=++[0-9A-F]{8}\b|=*+)"


def find(text: str, plain: bytes) -> Iterator[Secret]:
    """Only long words are looked at. They are found fastest in a copy that has `w` for a letter."""
    shape, end = plain.translate(_WORD_SHAPE) + b" ", 0
    while (start := shape.find(_SHORTEST_WORD, end)) >= 0:
        end = shape.find(b" ", start)
        if text[start] in "._-" or text[start - 1] in "\\%":
            leftover = re.compile(_LEFTOVER).match(text, start)
            start = leftover.end() if leftover else start
        word = text[start:end]
        secret = _prefixed(text, start, word) if word[:3] in _HEADS else None
        if secret or (len(word) >= _SHORTEST_SHAPE and (secret := _shaped(text, start, word))):
            yield secret
            end = secret[1]


def _prefixed(text: str, start: int, word: str) -> Secret | None:
    prefix = next(filter(word.startswith, _KINDS), None)
    if not prefix or not is_random(word[len(prefix) : JUDGED], _LEAST_RANDOM):
        return None
    token = re.compile(_TOKEN, re.ASCII).match(text, start)
    return (*token.span(), _KINDS[prefix]) if token else None


def _shaped(text: str, start: int, word: str) -> Secret | None:
    for kind, cue, shape in SHAPES:
        if cue in word and (token := re.compile(shape, re.ASCII).match(text, start)):
            return (*token.span(), kind)
    return None
