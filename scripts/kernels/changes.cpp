// Switches on the change that $KERNEL_CHANGE names, so that one build of llama.cpp serves as stock and as every patch.
// $KERNEL_BASE names a second one, which both sides of a pair can have.
// $KERNEL_TIME_FACTOR makes each step take so many times as long, from $KERNEL_SLOW_BATCH answers a step on.
// The changes need flash attention with an F16 cache, and a cache for each slot.
//
// A change is ordinary CPU code, whichever backend runs the graph. The backend's own kernels compute every node up to
// the first tensor that the change asks for, and go on afterwards with what the change left there.

#include "changes.h"

#include "step.h"

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <map>

namespace {

Change find_change(const char * variable) {
    const char * wanted = getenv(variable);
    if (wanted == nullptr) {
        return {};
    }
    for (const auto & list : {harmless_changes(), format_changes(), faults()}) {
        for (const Change & change : list) {
            if (strcmp(change.name, wanted) == 0) {
                fprintf(stderr, "kernel change: %s\n", wanted);
                return change;
            }
        }
    }
    GGML_ABORT("%s is %s, and there is no such change", variable, wanted);
}

// on_top_of alters the operands of each node as the base does, and then goes on as the change does.
Change on_top_of(const Change & base, Change change) {
    if (base.name != nullptr) {
        GGML_ASSERT(base.before && !base.begin && !base.after);
        change.name = base.name;
        change.before = [first = base.before, then = change.before](ggml_tensor * node) {
            return first(node) || (then && then(node));
        };
    }
    return change;
}

// Progress is how far the graph in hand has come. Nodes from computed to due are waiting for the backend.
struct Progress {
    ggml_backend_t backend;
    ggml_cgraph * graph;
    int computed = 0, due = 0;

    void catch_up() {
        if (computed < due) {
            ggml_cgraph waiting = ggml_graph_view(graph, computed, due);
            GGML_ASSERT(ggml_backend_graph_compute(backend, &waiting) == GGML_STATUS_SUCCESS);
            computed = due;
        }
    }
} progress;

struct Copy {
    ggml_tensor * tensor;
    std::vector<char> bytes;
};

// Copies are kept by their address on the device, since a node that works in place shares its source's.
std::map<void *, Copy> copies;

void return_copies() {
    for (auto & [address, copy] : copies) {
        ggml_backend_tensor_set(copy.tensor, copy.bytes.data(), 0, copy.bytes.size());
    }
    copies.clear();
}

// begin_step returns false for a graph without attention, such as the lookup of embeddings that stays on the CPU.
bool begin_step(const Change & change) {
    ggml_tensor * positions = nullptr;
    step = {};
    for (int i = 0; i < progress.graph->n_nodes && step.mask == nullptr; i++) {
        const ggml_tensor * node = progress.graph->nodes[i];
        if (node->op == GGML_OP_ROPE) {
            positions = node->src[1];
        } else if (node->op == GGML_OP_FLASH_ATTN_EXT) {
            step.tokens_each = node->src[0]->ne[1];
            step.sequences = node->src[0]->ne[3];
            step.mask = node->src[3];
        }
    }
    if (positions == nullptr) {
        return false;
    }
    GGML_ASSERT(step.mask && "a kernel change needs flash attention");
    ggml_backend_synchronize(progress.backend); // the inputs may still be on their way
    step.positions.resize(step.tokens());
    ggml_backend_tensor_get(positions, step.positions.data(), 0, ggml_nbytes(positions));
    if (change.begin) {
        change.begin();
        ggml_backend_tensor_set(positions, step.positions.data(), 0, ggml_nbytes(positions));
        return_copies();
    }
    return true;
}

// encodes_picture goes by the convolution that cuts a picture into patches.
bool encodes_picture() {
    ggml_tensor ** nodes = progress.graph->nodes;
    return std::any_of(nodes, nodes + progress.graph->n_nodes, [](auto node) { return node->op == GGML_OP_IM2COL; });
}

} // namespace

char * bytes_of(const ggml_tensor * tensor) {
    progress.catch_up();
    if (ggml_backend_buffer_is_host(tensor->buffer)) {
        return (char *) tensor->data;
    }
    Copy & copy = copies[tensor->data];
    if (copy.tensor == nullptr) {
        copy = {const_cast<ggml_tensor *>(tensor), std::vector<char>(ggml_nbytes(tensor))};
        ggml_backend_tensor_get(tensor, copy.bytes.data(), 0, copy.bytes.size());
    }
    GGML_ASSERT(copy.bytes.size() == ggml_nbytes(tensor));
    return copy.bytes.data();
}

static ggml_status compute(ggml_backend_t backend, ggml_cgraph * graph) {
    static const Change change = on_top_of(find_change("KERNEL_BASE"), find_change("KERNEL_CHANGE"));
    progress = {backend, graph};
    if (change.name == nullptr || !(change.in_vision ? encodes_picture() : begin_step(change))) {
        return ggml_backend_graph_compute_async(backend, graph);
    }
    for (int i = 0; i < graph->n_nodes; i++) {
        ggml_tensor * node = graph->nodes[i];
        const bool replaced = change.before && !ggml_is_empty(node) && change.before(node);
        return_copies();
        if (replaced) {
            progress.catch_up();
            progress.computed = i + 1;
        }
        progress.due = i + 1;
        if (change.after && !ggml_is_empty(node)) {
            change.after(node);
            return_copies();
        }
    }
    progress.catch_up();
    return GGML_STATUS_SUCCESS;
}

ggml_status kernel_change_compute(ggml_backend_t backend, ggml_cgraph * graph) {
    static const char *factor = getenv("KERNEL_TIME_FACTOR"), *batch = getenv("KERNEL_SLOW_BATCH");
    const auto began = std::chrono::steady_clock::now();
    const ggml_status status = compute(backend, graph);
    // The last node has the logits, in a row for each answer.
    if (factor != nullptr && (batch == nullptr || graph->nodes[graph->n_nodes - 1]->ne[1] >= atoi(batch))) {
        ggml_backend_synchronize(backend);
        const auto until = began + (std::chrono::steady_clock::now() - began) * atof(factor);
        while (std::chrono::steady_clock::now() < until) {
        }
    }
    return status;
}
