// The three calls by which ggml's CPU backend hands a graph to the bench's changes. See changes.cpp.
#pragma once

#include "ggml.h"

#ifdef __cplusplus
extern "C" {
#endif

void kernel_change_begin(const struct ggml_cgraph * graph, int threads);
// kernel_change_before returns true if it has computed the node in place of ggml's own kernel.
bool kernel_change_before(struct ggml_tensor * node);
void kernel_change_after(struct ggml_tensor * node);

#ifdef __cplusplus
}
#endif
