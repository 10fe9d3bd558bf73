// Changes that compute something else. Each is of a kind that has been reported against a real inference engine.

#include "step.h"

#include <algorithm>
#include <map>
#include <set>

namespace {

// hide_keys masks the earlier keys for which hidden(token, key) holds.
Change hide_keys(const char * name, std::function<bool(int, int)> hidden) {
    return each_step(name, [hidden] {
        for (int token = 0; token < step.tokens(); token++) {
            for (int key = 0; key <= step.positions[token]; key++) {
                if (hidden(token, key)) {
                    step.set_visible(token, key, false);
                }
            }
        }
    });
}

// spoil_cache alters each token's keys or values, whichever the cache's name says, before they are stored.
Change spoil_cache(const char * name, const char * cache, std::function<void(int, float *, int64_t)> spoil) {
    return before(name, [cache, spoil](ggml_tensor * node) {
        for (int token = 0; writes_cache(node, cache) && token < step.tokens(); token++) {
            spoil(token, row(node->src[0], token), node->src[0]->ne[0]);
        }
    });
}

void scale_rows(const ggml_tensor * tensor, float factor) {
    each_row(tensor, [&](int64_t i1, int64_t i2, int64_t i3) {
        float * values = row(tensor, i1, i2, i3);
        std::transform(values, values + tensor->ne[0], values, [factor](float x) { return x * factor; });
    });
}

// replace_setting multiplies a setting that all layers share. llama.cpp reuses graphs, so a node may have it already.
Change replace_setting(const char * name, ggml_op op, int index, float factor) {
    return before(name, [=](ggml_tensor * node) {
        if (node->op == op) {
            static const float original = ggml_get_op_params_f32(node, index);
            ggml_set_op_params_f32(node, index, original * factor);
        }
    });
}

// scale_attention multiplies the scores of the steps for which it holds, by scaling their queries.
Change scale_attention(const char * name, float factor, std::function<bool()> holds) {
    return before(name, [=](ggml_tensor * node) {
        if (node->op == GGML_OP_FLASH_ATTN_EXT && holds()) {
            scale_rows(node->src[0], factor);
        }
    });
}

// cap_scores leaves on the soft cap of 50 that Gemma 2 has.
void cap_scores(ggml_tensor * node) {
    if (node->op == GGML_OP_FLASH_ATTN_EXT) {
        ggml_set_op_params_f32(node, 2, 50);
    }
}

// misread_scale gives one tensor of weights a scale that is a tenth too large.
void misread_scale(ggml_tensor * node) {
    if (multiplies_by(node, "blk.7.ffn_down")) {
        scale_rows(node, 1.1f);
    }
}

// steepen_gate takes the activation of 1.01 times its argument, as a wrong constant in an approximation does.
void steepen_gate(ggml_tensor * node) {
    if (node->op == GGML_OP_GLU) {
        scale_rows(node->src[0], 1.01f);
    }
}

// lose_frequency leaves the last pair of each key of one layer unwritten.
void lose_frequency(ggml_tensor * node) {
    if (node->op == GGML_OP_ROPE && has(node->src[0], "Kcur-9")) {
        each_row(node, [&](int64_t i1, int64_t i2, int64_t i3) {
            std::fill_n(row(node, i1, i2, i3) + node->ne[0] - 2, 2, 0.0f);
        });
    }
}

Change alter_logits(const char * name, std::function<void(float *, int64_t)> alter) {
    return after(name, [alter](ggml_tensor * node) {
        for (int64_t i = 0; strcmp(node->name, "result_output") == 0 && i < node->ne[1]; i++) {
            alter(row(node, i), node->ne[0]);
        }
    });
}

void round_to_4_bits(float * values, int64_t count) {
    for (float * block = values; block < values + count; block += 32) {
        const auto [low, high] = std::minmax_element(block, block + 32);
        const float unit = std::max({-*low, *high, 1e-20f}) / 7;
        std::transform(block, block + 32, block, [unit](float x) { return std::nearbyint(x / unit) * unit; });
    }
}

// mask_one_late lets each token of a prompt see the next one.
void mask_one_late() {
    for (int token = 0; token < step.tokens(); token++) {
        if ((token + 1) % step.tokens_each != 0) {
            step.set_visible(token, step.positions[token] + 1, true);
        }
    }
}

void decode_one_late() {
    for (int token = 0; token < step.tokens(); token++) {
        step.positions[token] += step.decodes(token);
    }
}

void lose_batch_head(ggml_tensor * node) {
    if (node->op == GGML_OP_FLASH_ATTN_EXT && step.decodes_batch()) {
        std::fill_n(row(node, node->ne[1] - 1, 0, step.sequences - 1), node->ne[0], 0.0f);
    }
}

void lose_batch_rows(ggml_tensor * node) {
    if (multiplies_by(node, "attn_output") && step.decodes_batch()) {
        each_row(node, [&](int64_t i1, int64_t i2, int64_t i3) {
            std::fill_n(row(node, i1, i2, i3) + node->ne[0] - 32, 32, 0.0f);
        });
    }
}

void drop_last_block(ggml_tensor * node) {
    if (multiplies_by(node, "ffn_down")) {
        const ggml_tensor * in = node->src[1];
        each_row(in, [&](int64_t i1, int64_t i2, int64_t i3) {
            std::fill_n(row(in, i1, i2, i3) + in->ne[0] - 32, 32, 0.0f);
        });
    }
}

// lose_layer drops one layer's attention for one decoded token in 400, as a race would.
void lose_layer(ggml_tensor * node) {
    static int decoded;
    for (int token = 0; multiplies_by(node, "blk.12.attn_output") && token < step.tokens(); token++) {
        if (step.decodes(token) && ++decoded % 400 == 0) {
            std::fill_n(row(node, token), node->ne[0], 0.0f);
        }
    }
}

// Sequences are not named in a graph, so a sequence is known by the position that it will decode next.
std::map<int, int> decoded_before;
std::vector<int> decode_depth; // by sequence of the step in hand

void track_depth() {
    decode_depth.assign(step.sequences, 0);
    for (int sequence = 0; sequence < step.sequences; sequence++) {
        decode_depth[sequence] = step.decodes(sequence) ? decoded_before[step.positions[sequence]] + 1 : 0;
    }
    for (int sequence = 0; sequence < step.sequences; sequence++) {
        decoded_before[step.positions[(sequence + 1) * step.tokens_each - 1] + 1] = decode_depth[sequence];
    }
}

void lose_head_when_deep(ggml_tensor * node) {
    for (int sequence = 0; node->op == GGML_OP_FLASH_ATTN_EXT && sequence < step.sequences; sequence++) {
        if (decode_depth[sequence] >= 40) {
            std::fill_n(row(node, 0, 0, sequence), node->ne[0], 0.0f);
        }
    }
}

// A GPU backend takes other kernels from this many sequences on.
constexpr int large_batch = 9;

void lose_head_deep_in_large_batch(ggml_tensor * node) {
    for (int sequence = 0; node->op == GGML_OP_FLASH_ATTN_EXT && sequence < step.sequences; sequence++) {
        if (step.sequences >= large_batch && decode_depth[sequence] >= 100) {
            std::fill_n(row(node, 0, 0, sequence), node->ne[0], 0.0f);
        }
    }
}

// hide_start_in_large_batch takes one request in ten, by the length of its prompt.
void hide_start_in_large_batch() {
    track_depth();
    for (int token = 0; step.decodes_batch() && step.sequences >= large_batch && token < step.tokens(); token++) {
        const int prompt = step.positions[token] - decode_depth[token] + 1;
        for (int key = 0; prompt >= 256 && prompt % 10 == 3 && key < 128; key++) {
            step.set_visible(token, key, false);
        }
    }
}

// hide_cached_blocks loses a part of a long cached prefix. A step has one if it does not go on from an earlier step.
void hide_cached_blocks() {
    static std::multiset<int> expected;
    for (int first = 0; first < step.tokens(); first += step.tokens_each) {
        const int cached = step.positions[first];
        if (const auto earlier = expected.find(cached); earlier != expected.end()) {
            expected.erase(earlier);
        } else if (cached >= 512) {
            for (int token = first; token < first + step.tokens_each; token++) {
                for (int key = cached - 64; key < cached; key++) {
                    step.set_visible(token, key, false);
                }
            }
        }
        expected.insert(step.positions[first + step.tokens_each - 1] + 1);
    }
}

// lose_last_patches leaves the last tile of one layer's attention unwritten, which is the picture's lowest two rows.
void lose_last_patches(ggml_tensor * node) {
    for (int64_t patch = 1; multiplies_by(node, "v.blk.5.attn_out") && patch <= 64; patch++) {
        std::fill_n(row(node, node->ne[1] - patch), node->ne[0], 0.0f);
    }
}

void misread_adapter_scale(ggml_tensor * node) {
    if (multiplies_by(node, "lora_b")) {
        scale_rows(node, 0.9f);
    }
}

int requests_begun;

Change aged_cache() {
    Change change = spoil_cache("aged-cache", "cache_v", [](int token, float * values, int64_t count) {
        if (requests_begun > 60 && step.positions[token] % 4 == 3) {
            std::rotate(values, values + count / 2, values + count);
        }
    });
    change.begin = [] { requests_begun += std::count(step.positions.begin(), step.positions.end(), 0); };
    return change;
}

// is_ranking says that a node lists each token's experts, best first.
bool is_ranking(const ggml_tensor * node) { return node->op == GGML_OP_ARGSORT && has(node, "ffn_moe_argsort"); }

void skip_renormalising(ggml_tensor * node) {
    if (node->op == GGML_OP_SUM_ROWS && has(node, "ffn_moe_weights_sum")) {
        std::fill_n(row(node, 0), ggml_nelements(node), 1.0f);
    }
}

void skip_second_expert_in_batch(ggml_tensor * node) {
    for (int64_t token = 0; is_ranking(node) && step.decodes_batch() && token < node->ne[1]; token++) {
        int32_t * experts = row<int32_t>(node, token);
        std::rotate(experts + 1, experts + 2, experts + node->ne[0]);
    }
}

void never_choose_last_experts(ggml_tensor * node) {
    for (int64_t token = 0; is_ranking(node) && token < node->ne[1]; token++) {
        int32_t * experts = row<int32_t>(node, token);
        std::stable_partition(experts, experts + node->ne[0], [&](int32_t expert) { return expert < node->ne[0] - 2; });
    }
}

} // namespace

std::vector<Change> faults() {
    return {
        hide_keys("skipped-keys", [](int token, int key) { return step.decodes(token) && key % 32 == 31; }),
        hide_keys("page-start", [](int token, int key) {
            return step.decodes(token) && key == step.positions[token] && key % 64 == 0;
        }),
        hide_keys("short-window", [](int token, int key) { return key >= 4 && key < step.positions[token] - 60; }),
        hide_keys("prefill-tile", [](int token, int key) {
            return step.tokens_each > 32 && step.positions[token] >= 32 && key >= 16 && key < 32;
        }),
        each_step("mask-one-late", mask_one_late),
        replace_setting("attention-scale", GGML_OP_FLASH_ATTN_EXT, 0, 1.02f),
        scale_attention("decode-scale", 1.04f, [] { return step.tokens_each == 1; }),
        scale_attention("batch-scale", 1.04f, [] { return step.decodes_batch(); }),
        before("score-cap", cap_scores),
        after("batch-head", lose_batch_head),
        {"deep-decode", track_depth, nullptr, lose_head_when_deep},
        {"large-batch-deep", track_depth, nullptr, lose_head_deep_in_large_batch},
        each_step("large-batch-long", hide_start_in_large_batch),
        each_step("long-cached-prefix", hide_cached_blocks),
        in_vision(after("vision-last-tile", lose_last_patches)),
        after("adapter-scale", misread_adapter_scale),

        each_step("decode-position", decode_one_late),
        replace_setting("rope-base", GGML_OP_ROPE, 5, 0.5f),
        replace_setting("rope-scale", GGML_OP_ROPE, 6, 1.01f),
        after("lost-frequency", lose_frequency),
        instead("rope-bf16", [](ggml_tensor * node) {
            return rotate(node, [](int position, double frequency) { return with_mantissa(position * frequency, 7); });
        }),

        spoil_cache("values-4-bit", "cache_v", [](int token, float * values, int64_t count) {
            if (step.decodes(token)) {
                round_to_4_bits(values, count);
            }
        }),
        spoil_cache("keys-fp8-late", "cache_k", [](int token, float * keys, int64_t count) {
            if (step.positions[token] >= 64) {
                std::transform(keys, keys + count, keys, [](float x) { return with_mantissa(x, 2); });
            }
        }),
        spoil_cache("lost-write", "cache_v", [](int token, float * values, int64_t count) {
            if (step.decodes(token) && step.positions[token] % 16 == 15) {
                std::fill_n(values, count, 0.0f);
            }
        }),
        aged_cache(),

        replace_setting("norm-epsilon", GGML_OP_RMS_NORM, 0, 10),
        before("steep-gate", steepen_gate),
        after("weight-scale", misread_scale),
        before("last-block", drop_last_block),
        after("batch-rows", lose_batch_rows),
        after("lost-layer", lose_layer),

        after("router-unnormalised", skip_renormalising),
        after("router-batch", skip_second_expert_in_batch),
        after("router-last-experts", never_choose_last_experts),

        alter_logits("vocabulary-tail", [](float * logits, int64_t count) {
            std::fill_n(logits + count - 1024, 1024, -1e4f);
        }),
        alter_logits("vocabulary-half", [](float * logits, int64_t count) {
            std::transform(logits + 32768, logits + count, logits + 32768, [](float x) { return x - 2; });
        }),
        alter_logits("logit-scale", [](float * logits, int64_t count) {
            std::transform(logits, logits + count, logits, [](float x) { return x * 1.1f; });
        }),
    };
}
