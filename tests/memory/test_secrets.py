import base64
import json
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agent_relay.memory import secrets
from agent_relay.memory.secrets import has_placeholder, mask, mask_message
from tests.support.builders import tool
from tests.support.keys import FORMATS, make_key

SURROUNDINGS = ["{}", "KEY={}\n", '"k": "{}",', "密钥是{}。", "a\\n{} b", "\x1b[31m{}\x1b[0m"]
NAMES = "|".join([secrets._KEY_NAMES, *secrets._PASSWORD_NAMES])
RANDOM = base64.b64encode(random.Random(1).randbytes(30)).decode()


@pytest.mark.parametrize("vendor", FORMATS)
def test_keys_in_vendor_formats_are_masked_wherever_they_stand(vendor):
    for seed in range(50):
        key = make_key(vendor, seed)
        for surrounding in SURROUNDINGS:
            masked = mask(surrounding.format(key))
            assert has_placeholder(masked)
            assert key[-12:] not in masked


@pytest.mark.parametrize(
    "line",
    [
        "AWS_SECRET_ACCESS_KEY={}",
        "aws_secret_access_key = {}",
        '{{"apiKey": "{}"}}',
        "client_secret: '{}'",
        "DB_PASSWORD={}",
        "curl -H 'Authorization: Bearer {}'",
    ],
)
def test_a_random_value_beside_a_telling_name_is_masked(line):
    masked = mask(line.format(RANDOM))

    assert RANDOM[:12] not in masked
    assert masked.startswith(line.format("\0").partition("\0")[0])


def test_only_the_password_of_a_url_is_masked():
    assert (
        mask("postgres://app:x7Kq2pLm@db/app") == "postgres://app:[masked secret: password]@db/app"
    )


@pytest.mark.parametrize(
    "form", [str, json.dumps, lambda pem: pem[:200], lambda pem: pem.replace("\n", "\n    12\t")]
)
def test_a_private_key_is_masked_whole_also_when_escaped_cut_or_numbered(form):
    lines = base64.encodebytes(random.Random(2).randbytes(400)).decode().split()
    pem = "\n".join(["-----BEGIN RSA PRIVATE KEY-----", *lines, "-----END RSA PRIVATE KEY-----"])

    masked = mask(form(pem))

    assert not any(line[:14] in masked for line in lines if len(line) > 14)


@pytest.mark.parametrize(
    "text",
    [
        "commit 9fceb02d0ae598e95dc970b74767f19372d61af8",
        "token = self.tokenizer_for_model_v2.next_token()",
        "password = get_password_from_keyring2(user)",
        'api_key = os.environ["ANTHROPIC_API_KEY"]',
        "API_KEY=your-api-key-goes-here-please",
        "postgres://postgres:postgres@localhost/db",
        "the task-0123456789abcdef0123456789abcdef01 ran",
        "max_tokens: 100000000000000000000000",
        'assert pem.startswith("-----BEGIN PRIVATE KEY-----")',
    ],
)
def test_ordinary_text_is_left_alone(text):
    assert mask(text) == text


@given(st.text(max_size=40), st.sampled_from(list(FORMATS)))
def test_masking_twice_is_masking_once(text, vendor):
    once = mask(f"{text} token={make_key(vendor)} {text}")

    assert mask(once) == once


def test_arguments_are_masked_at_any_depth():
    call, _ = tool("deploy", {"env": [{"value": make_key()}]})

    assert mask_message(call).calls[0].arguments == {
        "env": [{"value": "[masked secret: Anthropic key]"}]
    }


def test_an_argument_is_known_by_its_name():
    value = make_key("openrouter")[-32:]
    arguments = {"env": [{"API_KEY": value}], "commit": value, "token": "word"}

    masked = mask_message(tool("deploy", arguments)[0]).calls[0].arguments

    assert masked == arguments | {"env": [{"API_KEY": "[masked secret: key]"}]}


@given(st.from_regex(f"([a-z]{{2,20}}_)?({NAMES})", fullmatch=True), st.booleans())
def test_a_name_that_marks_a_secret_in_text_does_so_for_an_argument(name, upper):
    name, value = name.upper() if upper else name, make_key("openrouter")[-32:]

    masked = mask_message(tool("deploy", {name: value})[0]).calls[0].arguments

    assert value not in mask(f"{name}={value}")
    assert has_placeholder(masked[name])


def test_a_key_is_masked_also_as_an_arguments_name():
    masked = mask_message(tool("map", {make_key("github"): "admin"})[0]).calls[0].arguments

    assert masked == {"[masked secret: GitHub token]": "admin"}
