"""Write a tiny Llama model with seeded random weights, for fast runs on a real server.

Its text is nonsense, but every kernel of the server runs on it.
"""

from __future__ import annotations

import argparse
import itertools
import string

import gguf
import llama_gguf
import numpy as np
from llama_gguf import Shape, Weights

# Heads of 64 are a multiple of the 32-value blocks of a quantised KV cache.
SHAPE = Shape(
    layers=3,
    width=256,
    feed_forward=512,
    heads=4,
    kv_heads=2,
    context=32768,
    rope_base=10000.0,
    norm_epsilon=1e-5,
)

# Wide enough that some positions are near-certain and others are near-ties.
LOGIT_DEVIATION = 4.0

CHAT_TEMPLATE = (
    "{% for turn in messages %}{{ turn.role }}: {{ turn.content }}\n{% endfor %}"
    "{% if add_generation_prompt %}assistant:{% endif %}"
)

Token = tuple[str, gguf.TokenType]


def vocabulary() -> list[Token]:
    """Byte tokens make any prompt encodable; letter pairs keep English prompts short."""
    word_start = "\N{LOWER ONE EIGHTH BLOCK}"
    letters = string.ascii_lowercase
    pieces = [word_start, *string.ascii_letters, *string.digits, *string.punctuation]
    pieces += map("".join, itertools.product(word_start + letters, letters))
    pieces += map("".join, itertools.product(word_start, letters, "aehiou"))
    return [
        ("<unk>", gguf.TokenType.UNKNOWN),
        ("<s>", gguf.TokenType.CONTROL),
        ("</s>", gguf.TokenType.CONTROL),
        *((f"<0x{byte:02X}>", gguf.TokenType.BYTE) for byte in range(256)),
        *((piece, gguf.TokenType.NORMAL) for piece in pieces),
    ]


def random_tensors(tokens: list[Token]) -> dict[str, Weights]:
    rng = np.random.default_rng(1)
    width, hidden = SHAPE.width, SHAPE.feed_forward
    kv_width = SHAPE.kv_heads * SHAPE.head_width

    def matrix(outputs: int, inputs: int, deviation: float = 1.0) -> Weights:
        """Turns inputs of unit size into outputs of that deviation."""
        values = rng.normal(0, deviation / inputs**0.5, (outputs, inputs))
        return values.astype(np.float32)

    norm: Weights = np.ones(width, np.float32)
    tensors = {"token_embd.weight": matrix(len(tokens), width, width**0.5)}
    for layer in range(SHAPE.layers):
        block = {
            "attn_norm": norm,
            # Sharp attention makes the output depend on the context, and so on the cache.
            "attn_q": matrix(width, width, 1.5),
            "attn_k": matrix(kv_width, width, 1.5),
            "attn_v": matrix(kv_width, width),
            "attn_output": matrix(width, width),
            "ffn_norm": norm,
            "ffn_gate": matrix(hidden, width),
            "ffn_up": matrix(hidden, width),
            "ffn_down": matrix(width, hidden),
        }
        tensors |= {f"blk.{layer}.{name}.weight": w for name, w in block.items()}
    output = matrix(len(tokens), width, LOGIT_DEVIATION)
    # A logit of 0 never beats hundreds of random ones, so greedy text has no lone
    # byte, which would be invalid UTF-8, and never ends early.
    output[[kind != gguf.TokenType.NORMAL for _, kind in tokens]] = 0
    return tensors | {"output_norm.weight": norm, "output.weight": output}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    llama_gguf.add_output_arguments(parser)
    args = parser.parse_args()
    tokens = vocabulary()
    writer = llama_gguf.begin(args.output, "tiny", SHAPE)
    writer.add_tokenizer_model("llama")
    writer.add_token_list([text for text, _ in tokens])
    writer.add_token_types([kind for _, kind in tokens])
    writer.add_token_scores([float(len(text)) for text, _ in tokens])
    writer.add_unk_token_id(0)
    writer.add_bos_token_id(1)
    writer.add_eos_token_id(2)
    writer.add_add_bos_token(True)
    writer.add_chat_template(CHAT_TEMPLATE)
    llama_gguf.finish(writer, random_tensors(tokens), args.type)


if __name__ == "__main__":
    main()
