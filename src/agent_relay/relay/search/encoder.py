"""Sentence embeddings from a BERT model, on NumPy.

PyTorch would add gigabytes to the install and seconds to every search, and ONNX Runtime needs an
export that many models lack. The forward pass is short enough to do without either.
"""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from tokenizers import Tokenizer, Truncation

from agent_relay.errors import RelayError

MAX_TOKENS = 128
FILES = ["config.json", "tokenizer.json", "model.safetensors", "1_Pooling/config.json"]

Matrix = NDArray[np.float32]

_WORDS = "embeddings.word_embeddings.weight"


class Encoder:
    def __init__(self, name: str, home: Path) -> None:
        """`name` is a folder, absolute or from `home`, or else a model on the Hugging Face hub."""
        folder = home / Path(name).expanduser()
        on_hub = name[0].isalnum() and not folder.is_dir()
        try:
            self._load(_download(name) if on_hub else folder)
        except (OSError, ValueError, SafetensorError) as error:
            raise RelayError(
                f"Cannot load the embedding model {name!r}: {error}\nCorrect or remove"
                f" `embedding_model` in {home / 'config.toml'}."
            ) from error

    def encode(self, texts: Sequence[str]) -> Matrix:
        """A vector of length 1 for each text."""
        tokens = [self._tokens(text) for text in texts]
        bounds = np.cumsum([len(ids) for ids in tokens])[:-1]
        state = self._embed(tokens)
        for layer in range(self._config["num_hidden_layers"]):
            state = self._layer(f"encoder.layer.{layer}", state, bounds)
        pooled = [
            rows[0] if self._first_token else rows.mean(0) for rows in np.split(state, bounds)
        ]
        return np.stack([vector / np.linalg.norm(vector) for vector in pooled])

    def _load(self, folder: Path) -> None:
        config, tokenizer, weights, pooling = (folder / name for name in FILES)
        self._config = json.loads(config.read_bytes())
        if (self._config.get("model_type"), self._config.get("hidden_act")) != ("bert", "gelu"):
            raise ValueError("it is no BERT model.")
        self._first_token = json.loads(pooling.read_bytes()).get("pooling_mode_cls_token")
        self._tokenizer = Tokenizer.from_file(tokenizer).compile()
        file = cast(Any, safe_open(weights, "numpy"))
        self._words = file.get_slice(_WORDS)
        self._weights: dict[str, Matrix] = {
            name: file.get_tensor(name).astype(np.float32, copy=False)
            for name in set(file.keys()) - {_WORDS}
        }

    def _tokens(self, text: str) -> list[int]:
        start, limit = text[: MAX_TOKENS * 10], Truncation(MAX_TOKENS)
        return list(self._tokenizer.encode(start, padding=None, truncation=limit).ids)

    def _embed(self, tokens: list[list[int]]) -> Matrix:
        # Most of a multilingual model is its vocabulary, so only the rows in use are read.
        words = np.concatenate([self._words[token : token + 1] for ids in tokens for token in ids])
        places = np.concatenate([np.arange(len(ids)) for ids in tokens])
        state = words + self._weights["embeddings.position_embeddings.weight"][places]
        state += self._weights["embeddings.token_type_embeddings.weight"][0]
        return self._normalise("embeddings", state)

    def _layer(self, name: str, state: Matrix, bounds: NDArray[Any]) -> Matrix:
        """All texts' tokens are rows of one matrix, so none is padded."""
        roles = (
            self._dense(f"{name}.attention.self.{r}", state) for r in ("query", "key", "value")
        )
        texts = zip(*(np.split(rows, bounds) for rows in roles), strict=True)
        attended = np.concatenate([self._attend(*text) for text in texts])
        state = self._add(f"{name}.attention.output", attended, state)
        inner = _gelu(self._dense(f"{name}.intermediate.dense", state))
        return self._add(f"{name}.output", inner, state)

    def _attend(self, *roles: Matrix) -> Matrix:
        length, heads = len(roles[0]), self._config["num_attention_heads"]
        query, key, value = (rows.reshape(length, heads, -1).swapaxes(0, 1) for rows in roles)
        scores = query @ key.swapaxes(1, 2) / query.shape[2] ** 0.5
        weights = np.exp(scores - scores.max(2, keepdims=True))
        mixed: Matrix = weights @ value / weights.sum(2, keepdims=True)
        return mixed.swapaxes(0, 1).reshape(length, -1)

    def _add(self, name: str, change: Matrix, state: Matrix) -> Matrix:
        return self._normalise(name, state + self._dense(f"{name}.dense", change))

    def _dense(self, name: str, rows: Matrix) -> Matrix:
        return rows @ self._weights[f"{name}.weight"].T + self._weights[f"{name}.bias"]

    def _normalise(self, name: str, rows: Matrix) -> Matrix:
        spread = np.sqrt(rows.var(1, keepdims=True) + self._config["layer_norm_eps"])
        standard: Matrix = (rows - rows.mean(1, keepdims=True)) / spread
        scale, shift = (self._weights[f"{name}.LayerNorm.{part}"] for part in ("weight", "bias"))
        return standard * scale + shift


def _gelu(x: Matrix) -> Matrix:
    activated: Matrix = 0.5 * x * (1 + np.tanh(x * (0.7978846 + 0.0356774 * x * x)))
    return activated


def _download(name: str) -> Path:
    """The hub is asked only for files that its cache lacks."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    paths = [try_to_load_from_cache(name, file) or hf_hub_download(name, file) for file in FILES]
    return Path(paths[0]).parent
