"""Write a LoRA adapter of seeded random weights for SmolLM2, as a GGUF file for llama.cpp's --lora."""

from __future__ import annotations

import argparse
from pathlib import Path

import convert
import gguf
import llama_gguf
import numpy as np

RANK = 8
# With weights of this size the model writes other text, which is still English.
SPREAD = 0.06


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds the base model's config.json")
    parser.add_argument("seed", type=int)
    llama_gguf.add_output_arguments(parser)
    args = parser.parse_args()
    shape = convert.shape_of(convert.read_config(args.folder))
    random = np.random.default_rng(args.seed)
    writer = gguf.GGUFWriter(args.output, "llama")
    writer.add_type(gguf.GGUFType.ADAPTER)
    writer.add_string(gguf.Keys.Adapter.TYPE, "lora")
    writer.add_float32(gguf.Keys.Adapter.LORA_ALPHA, RANK)
    rows = {"attn_q": shape.width, "attn_v": shape.kv_heads * shape.head_width}
    tensors = {}
    for layer in range(shape.layers):
        for name, count in rows.items():
            for half, size in ("a", (RANK, shape.width)), ("b", (count, RANK)):
                values = random.normal(0, SPREAD, size).astype(np.float32)
                tensors[f"blk.{layer}.{name}.weight.lora_{half}"] = values
    llama_gguf.write(writer, tensors, args.type)


if __name__ == "__main__":
    main()
