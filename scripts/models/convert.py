"""Convert SmolLM2, Granite MoE or SmolVLM's language model to GGUF, without PyTorch."""

from __future__ import annotations

import argparse
import json
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple, NotRequired, TypedDict

import gguf
import llama_gguf
import numpy as np
from llama_gguf import Shape, Weights


class Family(NamedTuple):
    architecture: gguf.MODEL_ARCH
    pre_tokenizer: str


FAMILIES = {
    "llama": Family(gguf.MODEL_ARCH.LLAMA, "smollm"),
    "granitemoe": Family(gguf.MODEL_ARCH.GRANITE_MOE, "refact"),
}


# These go into a file of their own, which projector.py writes.
VISION_TENSORS = ("model.vision_model.", "model.connector.")


class Config(TypedDict):
    """The keys of config.json that are read. Those from the experts on are Granite's."""

    model_type: str
    num_hidden_layers: int
    hidden_size: int
    intermediate_size: int
    num_attention_heads: int
    num_key_value_heads: int
    max_position_embeddings: int
    rope_theta: float
    rope_scaling: NotRequired[object]
    rms_norm_eps: float
    num_local_experts: int
    num_experts_per_tok: int
    attention_multiplier: float
    embedding_multiplier: float
    residual_multiplier: float
    logits_scaling: float


def read_config(folder: Path) -> Config:
    whole = json.loads((folder / "config.json").read_bytes())
    config: Config = whole.get("text_config", whole)
    if config["model_type"] not in FAMILIES or config.get("rope_scaling"):
        raise SystemExit(
            f"{folder} is not a Llama or Granite MoE model with plain RoPE; "
            "convert it with llama.cpp's convert_hf_to_gguf.py"
        )
    return config


def shape_of(config: Config) -> Shape:
    return Shape(
        layers=config["num_hidden_layers"],
        width=config["hidden_size"],
        feed_forward=config["intermediate_size"],
        heads=config["num_attention_heads"],
        kv_heads=config["num_key_value_heads"],
        context=config["max_position_embeddings"],
        rope_base=config["rope_theta"],
        norm_epsilon=config["rms_norm_eps"],
    )


def add_granite_settings(writer: gguf.GGUFWriter, config: Config) -> None:
    writer.add_expert_count(config["num_local_experts"])
    writer.add_expert_used_count(config["num_experts_per_tok"])
    writer.add_attention_scale(config["attention_multiplier"])
    writer.add_embedding_scale(config["embedding_multiplier"])
    writer.add_residual_scale(config["residual_multiplier"])
    writer.add_logit_scale(config["logits_scaling"])


def read_safetensors(path: Path) -> Iterator[tuple[str, Weights]]:
    """Yield each tensor as float32. NumPy has no bfloat16, so no loader gives one."""
    content = memoryview(path.read_bytes())
    data_start = 8 + int.from_bytes(content[:8], "little")
    header = json.loads(bytes(content[8:data_start]))
    header.pop("__metadata__", None)
    for name, entry in header.items():
        if entry["dtype"] != "BF16":
            raise SystemExit(f"{path}: {name} is {entry['dtype']}; only BF16 is read")
        start, end = (data_start + offset for offset in entry["data_offsets"])
        # A bfloat16 is the upper half of a float32.
        bits = np.frombuffer(content[start:end], "<u2").astype(np.uint32) << 16
        yield name, bits.view(np.float32).reshape(entry["shape"])


def interleave_rotary_pairs(rows: Weights, head_width: int) -> Weights:
    """Transformers rotates row i of a head with row i + half, llama.cpp with i + 1."""
    halves = rows.reshape(-1, 2, head_width // 2, rows.shape[1])
    return halves.swapaxes(1, 2).reshape(rows.shape)


def read_tensors(folder: Path, family: Family, shape: Shape) -> dict[str, Weights]:
    names = gguf.get_tensor_name_map(family.architecture, shape.layers)
    tensors: dict[str, Weights] = {}
    for source, values in read_safetensors(folder / "model.safetensors"):
        if source.startswith(VISION_TENSORS):
            continue
        if source.endswith("block_sparse_moe.input_linear.weight"):
            # Granite stacks each expert's gate on its up projection.
            block = f"blk.{source.split('.')[2]}"
            gate, up = np.split(values, 2, axis=1)
            tensors[f"{block}.ffn_gate_exps.weight"] = np.ascontiguousarray(gate)
            tensors[f"{block}.ffn_up_exps.weight"] = np.ascontiguousarray(up)
            continue
        plain = source.replace("text_model.", "")
        name = names.get_name(plain, try_suffixes=(".weight",))
        if name is None:
            raise SystemExit(f"{folder}: tensor {source} has no name in GGUF")
        rotary = name.endswith(("attn_q.weight", "attn_k.weight"))
        tensors[name] = (
            interleave_rotary_pairs(values, shape.head_width) if rotary else values
        )
    return tensors


def add_tokenizer(writer: gguf.GGUFWriter, folder: Path, family: Family) -> None:
    tokenizer = json.loads((folder / "tokenizer.json").read_bytes())
    ids: dict[str, int] = tokenizer["model"]["vocab"]
    special = {token["content"]: token["id"] for token in tokenizer["added_tokens"]}
    ids |= special
    tokens = sorted(ids, key=ids.__getitem__)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(family.pre_tokenizer)
    writer.add_token_list(tokens)
    writer.add_token_types(
        [
            gguf.TokenType.CONTROL if t in special else gguf.TokenType.NORMAL
            for t in tokens
        ]
    )
    vocabulary = gguf.SpecialVocab(folder, load_merges=True)
    vocabulary.add_special_token.setdefault("bos", False)
    vocabulary.add_to_gguf(writer, quiet=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds config.json and the weights")
    llama_gguf.add_output_arguments(parser)
    args = parser.parse_args()
    config = read_config(args.folder)
    family, shape = FAMILIES[config["model_type"]], shape_of(config)
    architecture = gguf.MODEL_ARCH_NAMES[family.architecture]
    writer = llama_gguf.begin(args.output, args.folder.name, shape, architecture)
    if family.architecture == gguf.MODEL_ARCH.GRANITE_MOE:
        add_granite_settings(writer, config)
    add_tokenizer(writer, args.folder, family)
    llama_gguf.finish(writer, read_tensors(args.folder, family, shape), args.type)


if __name__ == "__main__":
    main()
