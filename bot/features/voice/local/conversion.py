"""Turns Whisper's published weights into the format that faster-whisper runs, without PyTorch."""

import json
from pathlib import Path
from typing import Any

import numpy as np
from ctranslate2.specs.whisper_spec import WhisperSpec
from tokenizers import Tokenizer

from agent.models.local.convert import WEIGHTS, read_tensors


def to_ctranslate2(source: Path, target: Path) -> None:
    config, generation = (
        json.loads((source / f"{n}.json").read_bytes()) for n in ("config", "generation_config")
    )
    weights = {name.removeprefix("model."): values.copy() for name, values in read_tensors(source / WEIGHTS)}

    def norm(part: Any, name: str) -> None:
        part.gamma, part.beta = weights[f"{name}.weight"], weights[f"{name}.bias"]

    def linear(part: Any, *names: str) -> None:
        """Several are stacked into one. The keys' projection has no bias."""
        matrices = [weights.pop(f"{name}.weight") for name in names]
        no_bias = np.zeros(len(matrices[0]), np.float32)
        part.weight = np.concatenate(matrices)
        part.bias = np.concatenate([weights.get(f"{name}.bias", no_bias) for name in names])

    def attention(part: Any, name: str, *stacks: str) -> None:
        norm(part.layer_norm, f"{name}_layer_norm")
        for layer, stack in zip(part.linear, [*stacks, "out"], strict=True):
            linear(layer, *(f"{name}.{one}_proj" for one in stack.split()))

    sizes = (config[f"{side}_{n}"] for side in ("encoder", "decoder") for n in ("layers", "attention_heads"))
    spec: Any = WhisperSpec(*sizes)  # type: ignore[no-untyped-call]
    for side, half in (("encoder", spec.encoder), ("decoder", spec.decoder)):
        half.position_encodings.encodings = weights[f"{side}.embed_positions.weight"]
        norm(half.layer_norm, f"{side}.layer_norm")
        for number, layer in enumerate(half.layer):
            name = f"{side}.layers.{number}"
            attention(layer.self_attention, f"{name}.self_attn", "q k v")
            if side == "decoder":
                attention(layer.attention, f"{name}.encoder_attn", "q", "k v")
            norm(layer.ffn.layer_norm, f"{name}.final_layer_norm")
            linear(layer.ffn.linear_0, f"{name}.fc1")
            linear(layer.ffn.linear_1, f"{name}.fc2")
    linear(spec.encoder.conv1, "encoder.conv1")
    linear(spec.encoder.conv2, "encoder.conv2")
    spec.decoder.embeddings.weight = weights["decoder.embed_tokens.weight"]
    spec.decoder.projection.weight = spec.decoder.embeddings.weight.copy()  # each is quantised in place

    tokenizer = Tokenizer.from_file(str(source / "tokenizer.json"))
    spec.register_vocabulary([tokenizer.id_to_token(n) for n in range(config["vocab_size"])])
    spec.config.suppress_ids = generation["suppress_tokens"]
    spec.config.suppress_ids_begin = generation["begin_suppress_tokens"]
    spec.config.lang_ids = sorted(generation.get("lang_to_id", {}).values())
    spec.config.alignment_heads = generation.get("alignment_heads", [])
    spec.validate()
    spec.optimize("int8")
    spec.save(str(target))
