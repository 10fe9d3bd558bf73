"""Write SmolVLM's vision encoder and projector as a GGUF file for llama.cpp's --mmproj."""

from __future__ import annotations

import argparse
import json
from pathlib import Path

import convert
import gguf
import llama_gguf


def add_settings(writer: gguf.GGUFWriter, folder: Path) -> int:
    """Describe the encoder, and return its number of layers."""
    config = json.loads((folder / "config.json").read_bytes())
    pictures = json.loads((folder / "preprocessor_config.json").read_bytes())
    vision = config["vision_config"]
    writer.add_type(gguf.GGUFType.MMPROJ)
    writer.add_clip_has_vision_encoder(True)
    writer.add_clip_projector_type(gguf.VisionProjectorType.IDEFICS3)
    writer.add_vision_projection_dim(config["text_config"]["hidden_size"])
    writer.add_vision_projector_scale_factor(config["scale_factor"])
    writer.add_vision_image_size(vision["image_size"])
    writer.add_vision_patch_size(vision["patch_size"])
    writer.add_vision_embedding_length(vision["hidden_size"])
    writer.add_vision_feed_forward_length(vision["intermediate_size"])
    writer.add_vision_block_count(vision["num_hidden_layers"])
    writer.add_vision_head_count(vision["num_attention_heads"])
    writer.add_vision_attention_layernorm_eps(vision["layer_norm_eps"])
    writer.add_vision_use_gelu(True)
    writer.add_vision_image_mean(pictures["image_mean"])
    writer.add_vision_image_std(pictures["image_std"])
    # The model's own setting enlarges every picture to 16 tiles, at seconds each on a CPU.
    writer.add_vision_preproc_image_size(vision["image_size"])
    return int(vision["num_hidden_layers"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds config.json and the weights")
    llama_gguf.add_output_arguments(parser)
    args = parser.parse_args()
    writer = gguf.GGUFWriter(args.output, "clip")
    layers = add_settings(writer, args.folder)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.MMPROJ, layers)
    tensors = {}
    for source, values in convert.read_safetensors(args.folder / "model.safetensors"):
        if source.startswith(convert.VISION_TENSORS):
            name = names.get_name(source, try_suffixes=(".weight", ".bias"))
            if name is None:
                raise SystemExit(f"{args.folder}: tensor {source} has no name in GGUF")
            tensors[name] = values
    llama_gguf.write(writer, tensors, args.type)


if __name__ == "__main__":
    main()
