// The call by which ggml's scheduler hands a graph to the bench's changes. See changes.cpp.
#pragma once

#include "ggml-backend.h"

// kernel_change_compute runs a graph on its backend, with the chosen change if there is one.
ggml_status kernel_change_compute(ggml_backend_t backend, ggml_cgraph * graph);
