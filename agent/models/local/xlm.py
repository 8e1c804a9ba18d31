"""Runs an XLM-RoBERTa encoder, as `convert.py` has written it."""

import os

import gguf
import numpy as np
from numpy.typing import NDArray
from sentencepiece import SentencePieceProcessor

from agent.models.local.files import XLM, XLM_TOKENIZER

Floats = NDArray[np.float32]
START, END, UNKNOWN = 0, 2, 3
FIRST_POSITION = 2


class Encoder:
    def __init__(self, path: str) -> None:
        reader = gguf.GGUFReader(path)
        tensors = {tensor.name: tensor for tensor in reader.tensors}
        self._file = os.open(path, os.O_RDONLY)
        self._table = tensors.pop("token_embd.weight")
        pieces = tensors.pop(XLM_TOKENIZER)
        self._tokenizer = SentencePieceProcessor(
            model_proto=os.pread(self._file, pieces.n_bytes, pieces.data_offset)
        )
        self._weights: dict[str, Floats] = {name: np.asarray(t.data) for name, t in tensors.items()}
        self._layers, self._heads, self._epsilon, self._pooling = (
            reader.fields[f"{XLM}.{key}"].contents()
            for key in ("block_count", "attention.head_count", "attention.layer_norm_epsilon", "pooling_type")
        )

    def embed(self, text: str) -> list[float]:
        positions = self._weights["position_embd.weight"][FIRST_POSITION:]
        # The model's numbers are one above SentencePiece's, in which 0 is the unknown token.
        tokens = [token + 1 if token else UNKNOWN for token in self._tokenizer.encode(text)]
        x = self._rows([START, *tokens[: len(positions) - 2], END])
        x = self._norm("token_embd_norm", x + positions[: len(x)] + self._weights["token_types.weight"][0])
        for layer in (f"blk.{number}" for number in range(self._layers)):
            x = self._norm(f"{layer}.attn_output_norm", x + self._attention(layer, x))
            hidden = _gelu(self._linear(f"{layer}.ffn_up", x))
            x = self._norm(f"{layer}.layer_output_norm", x + self._linear(f"{layer}.ffn_down", hidden))
        vector: list[float] = (x[0] if self._pooling == gguf.PoolingType.CLS else x.mean(0)).tolist()
        return vector

    def _rows(self, tokens: list[int]) -> Floats:
        """Read, because pages that are touched through a mapping stay in the process."""
        table, size = self._table, self._table.data.shape[1]
        rows = b"".join(os.pread(self._file, size, table.data_offset + token * size) for token in tokens)
        return gguf.dequantize(np.frombuffer(rows, np.uint8).reshape(-1, size), table.tensor_type)

    def _attention(self, layer: str, x: Floats) -> Floats:
        query, key, value = (
            self._linear(f"{layer}.attn_{part}", x).reshape(len(x), self._heads, -1).swapaxes(0, 1)
            for part in "qkv"
        )
        scores = query @ key.swapaxes(1, 2) * query.shape[2] ** -0.5
        shares = np.exp(scores - scores.max(2, keepdims=True))
        mixed = shares @ value / shares.sum(2, keepdims=True)
        return self._linear(f"{layer}.attn_output", mixed.swapaxes(0, 1).reshape(x.shape))

    def _linear(self, name: str, x: Floats) -> Floats:
        return x @ self._weights[f"{name}.weight"].T + self._weights[f"{name}.bias"]

    def _norm(self, name: str, x: Floats) -> Floats:
        normal: Floats = (x - x.mean(1, keepdims=True)) / np.sqrt(x.var(1, keepdims=True) + self._epsilon)
        return normal * self._weights[f"{name}.weight"] + self._weights[f"{name}.bias"]


def _gelu(x: Floats) -> Floats:
    smooth: Floats = 0.5 * x * (1 + np.tanh(0.7978846 * x * (1 + 0.044715 * x * x)))
    return smooth
