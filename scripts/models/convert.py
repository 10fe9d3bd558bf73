"""Convert a SmolLM2 model folder (safetensors) to GGUF, without PyTorch."""

from __future__ import annotations

import argparse
import json
from collections.abc import Iterator
from pathlib import Path

import gguf
import llama_gguf
import numpy as np
from llama_gguf import Shape, Weights


def read_shape(folder: Path) -> Shape:
    config = json.loads((folder / "config.json").read_bytes())
    if config["model_type"] != "llama" or config.get("rope_scaling"):
        raise SystemExit(
            f"{folder} is not a Llama model with plain RoPE; "
            "convert it with llama.cpp's convert_hf_to_gguf.py"
        )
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


def read_tensors(folder: Path, shape: Shape) -> dict[str, Weights]:
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, shape.layers)
    tensors: dict[str, Weights] = {}
    for source, values in read_safetensors(folder / "model.safetensors"):
        name = names.get_name(source, try_suffixes=(".weight",))
        if name is None:
            raise SystemExit(f"{folder}: tensor {source} has no name in GGUF")
        rotary = name.endswith(("attn_q.weight", "attn_k.weight"))
        tensors[name] = (
            interleave_rotary_pairs(values, shape.head_width) if rotary else values
        )
    return tensors


def add_tokenizer(writer: gguf.GGUFWriter, folder: Path) -> None:
    tokenizer = json.loads((folder / "tokenizer.json").read_bytes())
    ids: dict[str, int] = tokenizer["model"]["vocab"]
    special = {token["content"] for token in tokenizer["added_tokens"]}
    tokens = sorted(ids, key=ids.__getitem__)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types(
        [
            gguf.TokenType.CONTROL if t in special else gguf.TokenType.NORMAL
            for t in tokens
        ]
    )
    writer.add_add_bos_token(False)
    gguf.SpecialVocab(folder, load_merges=True).add_to_gguf(writer, quiet=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds config.json and the weights")
    llama_gguf.add_output_arguments(parser)
    args = parser.parse_args()
    shape = read_shape(args.folder)
    writer = llama_gguf.begin(args.output, args.folder.name, shape)
    add_tokenizer(writer, args.folder)
    llama_gguf.finish(writer, read_tensors(args.folder, shape), args.type)


if __name__ == "__main__":
    main()
