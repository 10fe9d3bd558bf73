"""Writes a model of Llama's shape, with or without experts, as a GGUF file."""

from __future__ import annotations

import argparse
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import gguf
import numpy as np
from numpy.typing import NDArray

Weights = NDArray[np.float32]

WEIGHT_TYPES = {
    "f32": (gguf.GGMLQuantizationType.F32, gguf.LlamaFileType.ALL_F32),
    "f16": (gguf.GGMLQuantizationType.F16, gguf.LlamaFileType.MOSTLY_F16),
    "q8_0": (gguf.GGMLQuantizationType.Q8_0, gguf.LlamaFileType.MOSTLY_Q8_0),
    "q4_0": (gguf.GGMLQuantizationType.Q4_0, gguf.LlamaFileType.MOSTLY_Q4_0),
}


# Like llama.cpp's own tools, keep the norms, the routers and a picture's embeddings whole.
KEPT_WHOLE = ("ffn_gate_inp.weight", "patch_embd.weight", "position_embd.weight")


@dataclass(frozen=True)
class Shape:
    layers: int
    width: int
    feed_forward: int
    heads: int
    kv_heads: int
    context: int
    rope_base: float
    norm_epsilon: float

    @property
    def head_width(self) -> int:
        return self.width // self.heads


def add_output_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--type", choices=WEIGHT_TYPES, default="f16")
    parser.add_argument("output", type=Path, help="the GGUF file to write")


def begin(
    path: Path, name: str, shape: Shape, architecture: str = "llama"
) -> gguf.GGUFWriter:
    """Start a file; the caller adds its tokenizer and then calls finish."""
    writer = gguf.GGUFWriter(path, architecture)
    writer.add_name(name)
    writer.add_block_count(shape.layers)
    writer.add_embedding_length(shape.width)
    writer.add_feed_forward_length(shape.feed_forward)
    writer.add_head_count(shape.heads)
    writer.add_head_count_kv(shape.kv_heads)
    writer.add_context_length(shape.context)
    writer.add_rope_dimension_count(shape.head_width)
    writer.add_rope_freq_base(shape.rope_base)
    writer.add_layer_norm_rms_eps(shape.norm_epsilon)
    return writer


def finish(
    writer: gguf.GGUFWriter, tensors: Mapping[str, Weights], weight_type: str
) -> None:
    writer.add_vocab_size(len(tensors["token_embd.weight"]))
    write(writer, tensors, weight_type)


def write(
    writer: gguf.GGUFWriter, tensors: Mapping[str, Weights], weight_type: str
) -> None:
    matrix_type, file_type = WEIGHT_TYPES[weight_type]
    writer.add_file_type(file_type)
    writer.add_quantization_version(gguf.GGML_QUANT_VERSION)
    output_layer = (
        "output.weight" if "output.weight" in tensors else "token_embd.weight"
    )
    for name, values in tensors.items():
        stored_as = matrix_type
        if values.ndim == 1 or name.endswith(KEPT_WHOLE):
            stored_as = gguf.GGMLQuantizationType.F32
        elif name == output_layer and weight_type == "q4_0":
            # llama-quantize also spares the layer that gives the logits.
            stored_as = gguf.GGMLQuantizationType.Q8_0
        writer.add_tensor(name, gguf.quantize(values, stored_as), raw_dtype=stored_as)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
