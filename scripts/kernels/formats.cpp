// Changes that keep the formula and hold its numbers in another format, on purpose.

#include "step.h"

#include <algorithm>

namespace {

template <typename Convert> void convert(const ggml_tensor * tensor, Convert to_format) {
    each_row(tensor, [&](int64_t i1, int64_t i2, int64_t i3) {
        float * values = row(tensor, i1, i2, i3);
        std::transform(values, values + tensor->ne[0], values, to_format);
    });
}

// to_fp8 has the three stored bits of E4M3, and takes its range to have been scaled to fit.
float to_fp8(float value) { return with_mantissa(value, 3); }

float cut_to_bf16(float value) {
    uint32_t word;
    memcpy(&word, &value, sizeof word);
    word &= 0xffff0000;
    memcpy(&value, &word, sizeof word);
    return value;
}

} // namespace

std::vector<Change> format_changes() {
    return {
        after("products-cut", [](ggml_tensor * node) {
            if (multiplies_by(node, ".weight")) {
                convert(node, cut_to_bf16);
            }
        }),
        before("values-fp8", [](ggml_tensor * node) {
            if (writes_cache(node, "cache_v")) {
                convert(node->src[0], to_fp8);
            }
        }),
        before("activations-fp8", [](ggml_tensor * node) {
            if (multiplies_by(node, "blk.")) {
                convert(node->src[1], to_fp8);
            }
        }),
    };
}
