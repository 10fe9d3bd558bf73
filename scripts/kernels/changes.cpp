// Switches on the change that $KERNEL_CHANGE names, so that one build of llama.cpp serves as stock and as every patch.
// The changes need one thread, flash attention with an F16 cache, and a cache for each slot.

#include "changes.h"

#include "step.h"

#include <cstdio>
#include <cstdlib>

static Change find_change() {
    const char * wanted = getenv("KERNEL_CHANGE");
    if (wanted == nullptr) {
        return {};
    }
    for (const auto & list : {harmless_changes(), faults()}) {
        for (const Change & change : list) {
            if (strcmp(change.name, wanted) == 0) {
                fprintf(stderr, "kernel change: %s\n", wanted);
                return change;
            }
        }
    }
    GGML_ABORT("KERNEL_CHANGE is %s, and there is no such change", wanted);
}

static const Change & chosen() {
    static const Change change = find_change();
    return change;
}

void kernel_change_begin(const ggml_cgraph * graph, int threads) {
    if (chosen().name == nullptr) {
        return;
    }
    GGML_ASSERT(threads == 1 && "a kernel change needs --threads 1");
    step = {};
    for (int i = 0; i < graph->n_nodes && step.mask == nullptr; i++) {
        const ggml_tensor * node = graph->nodes[i];
        if (node->op == GGML_OP_ROPE) {
            step.positions = (int32_t *) node->src[1]->data;
        } else if (node->op == GGML_OP_FLASH_ATTN_EXT) {
            step.tokens_each = node->src[0]->ne[1];
            step.sequences = node->src[0]->ne[3];
            step.mask = node->src[3];
        }
    }
    GGML_ASSERT(step.positions && step.mask && "a kernel change needs RoPE and flash attention");
    if (chosen().begin) {
        chosen().begin();
    }
}

bool kernel_change_before(ggml_tensor * node) {
    return chosen().before && !ggml_is_empty(node) && chosen().before(node);
}

void kernel_change_after(ggml_tensor * node) {
    if (chosen().after && !ggml_is_empty(node)) {
        chosen().after(node);
    }
}
