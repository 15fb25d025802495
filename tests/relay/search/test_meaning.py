"""With a tiny, made-up model, in which `car` and `automobile` are one word."""

import json
import sys

import numpy as np
import pytest
from safetensors.numpy import save_file

from agent_relay.errors import RelayError
from agent_relay.relay import Relay, care
from agent_relay.relay.search import Filters, search
from agent_relay.relay.search.encoder import Encoder
from tests.support.builders import assistant, run, stored, user

WORDS = ["[UNK]", "car", "automobile", "soup", "garden"]
WIDTH = 16
DENSE = ["self.query", "self.key", "self.value", "output.dense"]


def write_model(folder, synonyms=("car", "automobile")):
    random = np.random.default_rng(0).normal
    words = random(size=(len(WORDS), WIDTH))
    words[WORDS.index(synonyms[1])] = words[WORDS.index(synonyms[0])]
    weights = {
        "embeddings.word_embeddings.weight": words,
        "embeddings.position_embeddings.weight": random(0, 0.01, (128, WIDTH)),
        "embeddings.token_type_embeddings.weight": np.zeros((2, WIDTH)),
    }
    for name in [*(f"attention.{name}" for name in DENSE), "intermediate.dense", "output.dense"]:
        weights[f"encoder.layer.0.{name}.weight"] = random(0, 0.1, (WIDTH, WIDTH))
        weights[f"encoder.layer.0.{name}.bias"] = np.zeros(WIDTH)
    for name in ("embeddings", "encoder.layer.0.attention.output", "encoder.layer.0.output"):
        weights[f"{name}.LayerNorm.weight"] = np.ones(WIDTH)
        weights[f"{name}.LayerNorm.bias"] = np.zeros(WIDTH)
    sizes = {"num_hidden_layers": 1, "num_attention_heads": 2, "layer_norm_eps": 1e-12}
    vocabulary = {word: number for number, word in enumerate(WORDS)}
    files = {
        "config.json": {"model_type": "bert", "hidden_act": "gelu", **sizes},
        "1_Pooling/config.json": {"pooling_mode_mean_tokens": True},
        "tokenizer.json": {
            "version": "1.0",
            "pre_tokenizer": {"type": "Whitespace"},
            "model": {"type": "WordLevel", "vocab": vocabulary, "unk_token": "[UNK]"},
        },
    }
    (folder / "1_Pooling").mkdir(parents=True)
    for name, content in files.items():
        (folder / name).write_text(json.dumps(content))
    save_file({k: v.astype(np.float32) for k, v in weights.items()}, folder / "model.safetensors")
    return folder


def opened(relay, model):
    (relay.home / "config.toml").write_text(f"[search]\nembedding_model = '{model}'\n")
    return Relay.open()


@pytest.fixture
def hybrid(relay):
    write_model(relay.home / "model")
    for word in ("soup", "car", "garden"):
        stored(relay, [user(word)], word, f"/{word}")
    with opened(relay, "model") as hybrid:
        yield hybrid


def test_a_synonym_is_found_within_the_filters(relay, hybrid):
    assert not search(relay, "automobile")

    assert search(hybrid, "automobile")[0].snippet == "car"
    assert "car" not in {h.snippet for h in search(hybrid, "automobile", Filters(project="/soup"))}


def test_the_very_word_in_tool_output_still_comes_first(hybrid):
    stored(hybrid, [assistant("garden"), *run("ls", "automobile")])

    assert [hit.snippet for hit in search(hybrid, "automobile")[:2]] == ["automobile", "car"]


def test_another_model_embeds_everything_anew(relay, hybrid):
    search(hybrid, "automobile")

    with opened(relay, write_model(relay.home / "other", ("soup", "automobile"))) as other:
        assert search(other, "automobile")[0].snippet == "soup"


def test_forgetting_takes_the_embedding_along(hybrid):
    search(hybrid, "automobile")

    care.forget(hybrid, "car")

    assert hybrid.store.db.execute("SELECT count(*) FROM search_vectors").fetchone() == (2,)


def test_a_text_has_one_embedding_whatever_shares_its_batch(tmp_path):
    encoder = Encoder(str(write_model(tmp_path)), tmp_path)

    together = encoder.encode(["soup garden " * 200, "car soup"])

    assert np.allclose(together[1], encoder.encode(["car soup"])[0], atol=1e-5)


def test_a_damaged_model_names_the_setting(relay):
    (write_model(relay.home / "model") / "model.safetensors").write_text("cut short")

    with opened(relay, "model") as broken, pytest.raises(RelayError, match="embedding_model"):
        search(broken, "car")


def test_a_missing_extra_is_named(hybrid, monkeypatch):
    monkeypatch.setitem(sys.modules, "agent_relay.relay.search.meaning", None)

    with pytest.raises(RelayError, match="`embeddings` extra"):
        search(hybrid, "car")
