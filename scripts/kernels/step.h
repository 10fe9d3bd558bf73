// What the changes share: the batch in hand, ways to find and walk tensors, and rounding.
#pragma once

#include "ggml-impl.h"
#include "ggml.h"

#include <cmath>
#include <cstring>
#include <functional>
#include <string>
#include <vector>

// bytes_of is a tensor's data as the nodes so far have left it. What is written there is what later nodes read.
char * bytes_of(const ggml_tensor * tensor);

// Step is one trip through the model. Without a unified cache, llama.cpp gives each of its sequences the same
// number of tokens, and a key's column in the mask is its position.
struct Step {
    int sequences = 0, tokens_each = 0;
    std::vector<int32_t> positions; // by token, as RoPE will read them
    ggml_tensor * mask = nullptr;

    int tokens() const { return sequences * tokens_each; }
    bool decodes(int token) const { return tokens_each == 1 && positions[token] > 0; }
    bool decodes_batch() const { return tokens_each == 1 && sequences > 1; }

    void set_visible(int token, int key, bool visible) const {
        char * row = bytes_of(mask) + token % tokens_each * mask->nb[1] + token / tokens_each * mask->nb[3];
        ((ggml_fp16_t *) row)[key] = ggml_fp32_to_fp16(visible ? 0.0f : -INFINITY);
    }
};

// The C library has a function named step.
inline namespace bench {
inline Step step;
}

// Change alters the kernels at up to three points. Its name is in changes.tsv, with its label.
struct Change {
    const char * name;
    std::function<void()> begin;                // once a step
    std::function<bool(ggml_tensor *)> before;  // true if it has computed the node itself
    std::function<void(ggml_tensor *)> after;
    bool in_vision = false; // it acts on the graph that encodes a picture, and on no other
};

std::vector<Change> harmless_changes();
std::vector<Change> format_changes();
std::vector<Change> faults();

inline Change each_step(const char * name, std::function<void()> begin) { return {name, begin, nullptr, nullptr}; }

inline Change instead(const char * name, std::function<bool(ggml_tensor *)> compute) {
    return {name, nullptr, compute, nullptr};
}

inline Change before(const char * name, std::function<void(ggml_tensor *)> alter) {
    return instead(name, [alter](ggml_tensor * node) { return alter(node), false; });
}

inline Change after(const char * name, std::function<void(ggml_tensor *)> alter) {
    return {name, nullptr, nullptr, alter};
}

inline Change in_vision(Change change) { return change.in_vision = true, change; }

inline bool has(const ggml_tensor * tensor, const char * text) { return strstr(tensor->name, text) != nullptr; }

// multiplies_by says that a node is a product with weights whose name holds the text.
inline bool multiplies_by(const ggml_tensor * node, const char * weights) {
    return (node->op == GGML_OP_MUL_MAT || node->op == GGML_OP_MUL_MAT_ID) && has(node->src[0], weights);
}

// writes_cache says that a node stores src[0], a row a token, in "cache_k" or "cache_v".
inline bool writes_cache(const ggml_tensor * node, const char * cache) {
    return node->op == GGML_OP_SET_ROWS && has(node, cache);
}

template <typename T = float> T * row(const ggml_tensor * tensor, int64_t i1, int64_t i2 = 0, int64_t i3 = 0) {
    return (T *) (bytes_of(tensor) + i1 * tensor->nb[1] + i2 * tensor->nb[2] + i3 * tensor->nb[3]);
}

// each_row visits the rows of a tensor by their three outer indices.
template <typename Visit> void each_row(const ggml_tensor * tensor, Visit visit) {
    for (int64_t i3 = 0; i3 < tensor->ne[3]; i3++) {
        for (int64_t i2 = 0; i2 < tensor->ne[2]; i2++) {
            for (int64_t i1 = 0; i1 < tensor->ne[1]; i1++) {
                visit(i1, i2, i3);
            }
        }
    }
}

// with_mantissa rounds to the nearest float with so many stored bits: 7 is bfloat16, and 10 is half precision.
inline float with_mantissa(float value, int bits) {
    uint32_t word;
    memcpy(&word, &value, sizeof word);
    const int dropped = 23 - bits;
    word = (word + (1u << (dropped - 1)) - 1 + (word >> dropped & 1)) >> dropped << dropped;
    memcpy(&value, &word, sizeof word);
    return value;
}

// rotate is RoPE over neighbouring pairs, with each angle from the caller.
template <typename Angle> bool rotate(ggml_tensor * node, Angle angle_of) {
    if (node->op != GGML_OP_ROPE) {
        return false;
    }
    const double base = ggml_get_op_params_f32(node, 5);
    for (int64_t token = 0; token < node->ne[2]; token++) {
        for (int64_t i = 0; i < node->ne[0]; i += 2) {
            const double angle = angle_of(step.positions[token], std::pow(base, -double(i) / node->ne[0]));
            const float cosine = std::cos(angle), sine = std::sin(angle);
            for (int64_t head = 0; head < node->ne[1]; head++) {
                const float x = row(node->src[0], head, token)[i], y = row(node->src[0], head, token)[i + 1];
                row(node, head, token)[i] = x * cosine - y * sine;
                row(node, head, token)[i + 1] = x * sine + y * cosine;
            }
        }
    }
    return true;
}
