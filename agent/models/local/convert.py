"""Turns safetensors weights into GGUF, for a few small models: Granite 4, SmolLM2, BERT and XLM-RoBERTa."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from numpy.typing import NDArray

from agent.models.local.files import XLM, XLM_TOKENIZER

WEIGHTS = "model.safetensors"
POOLING = "1_Pooling/config.json"
TEMPLATE = "chat_template.jinja"
NEEDED = ("config.json", "tokenizer.json", "tokenizer_config.json", WEIGHTS)
OPTIONAL = (POOLING, TEMPLATE, XLM_TOKENIZER)
Q8 = gguf.GGMLQuantizationType.Q8_0
Q8_BLOCK = 32
QUANTISED_AT_ONCE = 8192  # rows, as quantising takes several copies
UNQUANTISED = ("position_embd.weight", "token_types.weight")
UNUSED = ("pooler.", "embeddings.position_ids")
GRANITE = "granitemoehybrid"
# Without state-space layers and experts, Granite 4 is what llama.cpp calls plain Granite.
FAMILIES = {
    GRANITE: gguf.MODEL_ARCH.GRANITE,
    "llama": gguf.MODEL_ARCH.LLAMA,
    "bert": gguf.MODEL_ARCH.BERT,
    XLM: gguf.MODEL_ARCH.BERT,
}
Json = dict[str, Any]
Tensor = tuple[str, NDArray[np.float32]]


def check(folder: Path) -> None:
    """Other models would convert too, but to nonsense: each tokenizer needs its own treatment."""
    config, tokenizer = _read(folder / "config.json"), _read(folder / "tokenizer.json")
    splitters = [part["type"] for part in (tokenizer.get("pre_tokenizer") or {}).get("pretokenizers", ())]
    smollm = config.get("model_type") == "llama" and splitters == ["Digits", "ByteLevel"]
    uncased = (tokenizer.get("normalizer") or {}).get("lowercase")
    plain = set(config.get("layer_types", ())) == {"attention"} and not config.get("num_local_experts")
    granite = config.get("model_type") == GRANITE and plain
    xlm = config.get("model_type") == XLM and (folder / XLM_TOKENIZER).exists()
    if not (granite or smollm or xlm or (config.get("model_type") == "bert" and uncased)):
        raise ValueError(
            "it has no GGUF file, and only dense Granite 4, SmolLM2, uncased BERT and XLM-RoBERTa models"
            " can be converted"
        )


def to_gguf(folder: Path, target: Path) -> None:
    config = _read(folder / "config.json")
    family = FAMILIES[config["model_type"]]
    is_chat = family != gguf.MODEL_ARCH.BERT
    is_xlm = config["model_type"] == XLM
    writer = gguf.GGUFWriter(target, XLM if is_xlm else gguf.MODEL_ARCH_NAMES[family])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    (_describe_chat if is_chat else _describe_bert)(writer, config, folder)

    names = gguf.get_tensor_name_map(family, config["num_hidden_layers"])
    for source, values in _unfused(read_tensors(folder / WEIGHTS)):
        name = names.get_name(source, try_suffixes=(".weight", ".bias"))
        if name is None:
            raise ValueError(f"its tensor {source} is of an unknown kind")
        if is_chat and name.endswith(("attn_q.weight", "attn_k.weight")):
            # llama.cpp rotates neighbouring pairs of a head, where transformers rotates its two halves.
            heads = config["num_attention_heads" if "attn_q" in name else "num_key_value_heads"]
            values = values.reshape(heads, 2, -1, values.shape[1]).swapaxes(1, 2).reshape(values.shape)
        for_numpy = is_xlm and name != "token_embd.weight"
        if values.ndim == 1 or name in UNQUANTISED or values.shape[1] % Q8_BLOCK or for_numpy:
            writer.add_tensor(name, values)
        else:
            parts = np.array_split(values, 1 + len(values) // QUANTISED_AT_ONCE)
            writer.add_tensor(name, np.concatenate([gguf.quantize(part, Q8) for part in parts]), raw_dtype=Q8)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def _describe_chat(writer: gguf.GGUFWriter, config: Json, folder: Path) -> None:
    tokenizer = _read(folder / "tokenizer.json")
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_tokenizer_model("gpt2")
    if config["model_type"] == GRANITE:
        writer.add_tokenizer_pre("dbrx")
        writer.add_rope_dimension_count(config["hidden_size"] // config["num_attention_heads"])
        writer.add_attention_scale(config["attention_multiplier"])
        writer.add_embedding_scale(config["embedding_multiplier"])
        writer.add_residual_scale(config["residual_multiplier"])
        writer.add_logit_scale(config["logits_scaling"])
        writer.add_chat_template((folder / TEMPLATE).read_text())
    else:
        writer.add_tokenizer_pre("smollm")
        writer.add_chat_template(_read(folder / "tokenizer_config.json")["chat_template"])
    tokens, kinds = _vocabulary(tokenizer)
    writer.add_token_list(tokens)
    writer.add_token_types(kinds)
    writer.add_token_merges([m if isinstance(m, str) else " ".join(m) for m in tokenizer["model"]["merges"]])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)


def _describe_bert(writer: gguf.GGUFWriter, config: Json, folder: Path) -> None:
    by_first_token = (folder / POOLING).exists() and _read(folder / POOLING).get("pooling_mode_cls_token")
    writer.add_pooling_type(gguf.PoolingType.CLS if by_first_token else gguf.PoolingType.MEAN)
    writer.add_layer_norm_eps(config["layer_norm_eps"])
    writer.add_causal_attention(False)
    writer.add_token_type_count(config["type_vocab_size"])
    if config["model_type"] == XLM:
        writer.add_tensor(XLM_TOKENIZER, np.fromfile(folder / XLM_TOKENIZER, np.int8))
        return
    writer.add_tokenizer_model("bert")
    tokens, kinds = _vocabulary(_read(folder / "tokenizer.json"))
    # WordPiece marks the pieces that continue a word; llama.cpp marks those that begin one.
    writer.add_token_list(
        [
            token if kind == gguf.TokenType.CONTROL else token[2:] if token.startswith("##") else "▁" + token
            for token, kind in zip(tokens, kinds, strict=True)
        ]
    )
    writer.add_token_types(kinds)
    writer.add_bos_token_id(tokens.index("[CLS]"))
    writer.add_sep_token_id(tokens.index("[SEP]"))
    writer.add_unk_token_id(tokens.index("[UNK]"))
    writer.add_pad_token_id(tokens.index("[PAD]"))


def _vocabulary(tokenizer: Json) -> tuple[list[str], list[gguf.TokenType]]:
    added = {token["content"]: token["id"] for token in tokenizer["added_tokens"]}
    ids = tokenizer["model"]["vocab"] | added
    tokens = sorted(ids, key=ids.get)
    # Control tokens are left out of a reply's text, which must not happen to the likes of <tool_call>.
    kinds = {
        token["content"]: gguf.TokenType.CONTROL if token["special"] else gguf.TokenType.USER_DEFINED
        for token in tokenizer["added_tokens"]
    }
    return tokens, [kinds.get(token, gguf.TokenType.NORMAL) for token in tokens]


def _unfused(tensors: Iterator[Tensor]) -> Iterator[Tensor]:
    """Granite keeps the gate and up projections in one matrix."""
    for name, values in tensors:
        layer, _, part = name.partition("shared_mlp.")
        if part == "input_linear.weight":
            gate, up = np.split(values, 2)
            yield f"{layer}mlp.gate_proj.weight", gate
            yield f"{layer}mlp.up_proj.weight", up
        else:
            yield f"{layer}mlp.down_proj.weight" if part else name, values


def read_tensors(path: Path) -> Iterator[Tensor]:
    """Read directly, because the safetensors library cannot give numpy bfloat16."""
    with path.open("rb") as file:
        header_size = int.from_bytes(file.read(8), "little")
        for name, about in json.loads(file.read(header_size)).items():
            if name == "__metadata__" or name.startswith(UNUSED):
                continue
            start, end = about["data_offsets"]
            file.seek(8 + header_size + start)
            stored = {"F32": "<f4", "F16": "<f2", "BF16": "<u2"}[about["dtype"]]
            values = np.frombuffer(file.read(end - start), stored).reshape(about["shape"])
            if about["dtype"] == "BF16":
                values = np.left_shift(values, 16, dtype=np.uint32).view(np.float32)
            yield name, values.astype(np.float32, copy=False)


def _read(path: Path) -> Json:
    content: Json = json.loads(path.read_bytes())
    return content
