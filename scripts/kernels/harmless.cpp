// Changes that compute the same formula, in another order or at a precision that inference engines use as a rule.

#include "step.h"

#include <algorithm>

namespace {

bool norm_backwards(ggml_tensor * node) {
    if (node->op != GGML_OP_RMS_NORM) {
        return false;
    }
    const int64_t width = node->ne[0];
    each_row(node, [&](int64_t i1, int64_t i2, int64_t i3) {
        const float * in = row(node->src[0], i1, i2, i3);
        float squares = 0;
        for (int64_t i = width - 1; i >= 0; i--) {
            squares += in[i] * in[i];
        }
        const float scale = 1 / std::sqrt(squares / width + ggml_get_op_params_f32(node, 0));
        std::transform(in, in + width, row(node, i1, i2, i3), [scale](float x) { return x * scale; });
    });
    return true;
}

// round_products keeps so many bits of every product with weights, the logits included.
void round_products(ggml_tensor * node, int bits) {
    if (multiplies_by(node, ".weight")) {
        float * values = row(node, 0);
        std::transform(values, values + ggml_nelements(node), values,
                       [bits](float x) { return with_mantissa(x, bits); });
    }
}

// fast_exp splits off a power of two, and takes the rest from a series that is good to 6 parts in 100,000.
float fast_exp(float x) {
    const float twos = std::nearbyint(std::clamp(x, -87.0f, 87.0f) * 1.44269504f);
    const float r = std::clamp(x, -87.0f, 87.0f) - twos * 0.69314718f;
    const uint32_t exponent = uint32_t(int32_t(twos) + 127) << 23;
    float power;
    memcpy(&power, &exponent, sizeof power);
    return power * (1 + r * (1 + r * (0.5f + r * (1.0f / 6 + r / 24))));
}

bool swiglu_with_fast_exp(ggml_tensor * node) {
    if (node->op != GGML_OP_GLU || ggml_get_glu_op(node) != GGML_GLU_OP_SWIGLU || node->src[1] == nullptr) {
        return false;
    }
    each_row(node, [&](int64_t i1, int64_t i2, int64_t i3) {
        const float * gate = row(node->src[0], i1, i2, i3);
        std::transform(gate, gate + node->ne[0], row(node->src[1], i1, i2, i3), row(node, i1, i2, i3),
                       [](float g, float up) { return g / (1 + fast_exp(-g)) * up; });
    });
    return true;
}

void widen(const ggml_fp16_t * halves, float * floats, int64_t count) {
    std::transform(halves, halves + count, floats, [](ggml_fp16_t half) { return GGML_FP16_TO_FP32(half); });
}

// Attention is a kernel for flash attention with a choice of order and precision.
struct Attention {
    bool newest_first = false;
    int tile = 0;          // keys whose sum is taken apart before it joins the total; 0 is all
    int operand_bits = 0;  // of the queries, the weights of the keys and the output; 0 keeps floats
    int sum_bits = 0;      // of the running sum of values

    static float rounded(float value, int bits) { return bits ? with_mantissa(value, bits) : value; }

    bool operator()(ggml_tensor * node) const {
        if (node->op != GGML_OP_FLASH_ATTN_EXT) {
            return false;
        }
        const ggml_tensor *q = node->src[0], *k = node->src[1], *v = node->src[2];
        const int64_t width = q->ne[0], group = q->ne[2] / k->ne[2];
        std::vector<float> keys, values;
        for (int sequence = 0; sequence < step.sequences; sequence++) {
            const int32_t * positions = &step.positions[sequence * step.tokens_each];
            const int cached = positions[step.tokens_each - 1] + 1;
            keys.resize(cached * width), values.resize(cached * width);
            for (int64_t head = 0; head < q->ne[2]; head++) {
                for (int i = 0; i < cached && head % group == 0; i++) {
                    widen(row<ggml_fp16_t>(k, i, head / group, sequence), &keys[i * width], width);
                    widen(row<ggml_fp16_t>(v, i, head / group, sequence), &values[i * width], width);
                }
                for (int token = 0; token < step.tokens_each; token++) {
                    const auto weights = weigh(row(q, token, head, sequence), keys.data(), positions[token] + 1, width,
                                               ggml_get_op_params_f32(node, 0));
                    mix(weights, values.data(), width, row(node, head, token, sequence));
                }
            }
        }
        return true;
    }

    // weigh is the softmax of a query's scores, before it is divided by its sum.
    std::vector<float> weigh(const float * query, const float * keys, int count, int64_t width, float scale) const {
        std::vector<float> ours(query, query + width), weights(count);
        for (float & x : ours) {
            x = rounded(x, operand_bits);
        }
        for (int key = 0; key < count; key++) {
            float lanes[16] = {}; // so that the compiler may use vectors
            for (int64_t i = 0; i < width; i += 16) {
                for (int lane = 0; lane < 16; lane++) {
                    lanes[lane] += ours[i + lane] * keys[key * width + i + lane];
                }
            }
            for (float lane : lanes) {
                weights[key] += lane * scale;
            }
        }
        const float highest = *std::max_element(weights.begin(), weights.end());
        for (float & weight : weights) {
            weight = rounded(std::exp(weight - highest), operand_bits);
        }
        return weights;
    }

    void mix(const std::vector<float> & weights, const float * values, int64_t width, float * out) const {
        const int count = weights.size(), span = tile ? tile : count;
        std::vector<float> total(width), part(width);
        float mass = 0;
        for (int first = 0; first < count; first += span) {
            std::fill(part.begin(), part.end(), 0.0f);
            for (int n = first; n < std::min(first + span, count); n++) {
                const int key = newest_first ? count - 1 - n : n;
                for (int64_t i = 0; i < width; i++) {
                    part[i] = rounded(part[i] + weights[key] * values[key * width + i], sum_bits);
                }
                mass += weights[key];
            }
            std::transform(total.begin(), total.end(), part.begin(), total.begin(), std::plus<float>());
        }
        std::transform(total.begin(), total.end(), out, [&](float sum) { return rounded(sum / mass, operand_bits); });
    }
};

} // namespace

std::vector<Change> harmless_changes() {
    return {
        instead("norm-backwards", norm_backwards),
        after("products-bf16", [](ggml_tensor * node) { round_products(node, 7); }),
        after("products-half", [](ggml_tensor * node) { round_products(node, 10); }),
        in_vision(after("vision-bf16", [](ggml_tensor * node) { round_products(node, 7); })),
        instead("fast-exp", swiglu_with_fast_exp),
        instead("attention-backwards", Attention{true, 0, 0, 0}),
        instead("attention-tiles", Attention{false, 16, 0, 0}),
        instead("attention-bf16", Attention{false, 0, 7, 0}),
        instead("attention-half-sums", Attention{false, 0, 0, 10}),
        instead("rope-double", [](ggml_tensor * node) {
            return rotate(node, [](int position, double frequency) { return position * frequency; });
        }),
    };
}
