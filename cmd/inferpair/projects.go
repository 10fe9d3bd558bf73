package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"

	"github.com/inferpair/inferpair/capture/server/checkout"
)

// A project is a server's repository that `init` knows how to build and start.
type project struct {
	name string
	mark string // a file that tells its checkout from others
	// build must compile the kernels of the tree into that tree. A ready-made wheel would leave a patch to them untested.
	build   func() string
	command string // with %s for the model
}

// inVenv begins the build of a Python project.
const inVenv = "python3 -m venv .venv && .venv/bin/pip install "

var projects = []project{
	{"llama.cpp", "include/llama.h", func() string {
		backend := ""
		if _, err := exec.LookPath("nvcc"); err == nil {
			backend = " -DGGML_CUDA=ON"
		} else if _, err := exec.LookPath("hipconfig"); err == nil {
			backend = " -DGGML_HIP=ON"
		}
		return "cmake -B build" + backend + " && cmake --build build -t llama-server"
	}, "build/bin/llama-server -m %s --port {port} --parallel 8 --ctx-size 32768"},

	// These two fill the GPU, so they are started in a way that lets each sleep while the other works.
	{"vLLM", "vllm/envs.py", func() string { return inVenv + "-e ." },
		"VLLM_SERVER_DEV_MODE=1 .venv/bin/vllm serve %s --host 127.0.0.1 --port {port} --enable-sleep-mode"},
	{"SGLang", "python/sglang/launch_server.py", func() string {
		kernels := "./python/sglang/kernels/aot"
		if !isDir(kernels) {
			kernels = "./sgl-kernel"
		}
		return inVenv + "-e python && .venv/bin/pip install --no-deps --force-reinstall " + kernels
	}, ".venv/bin/python -m sglang.launch_server --model-path %s --host 127.0.0.1 --port {port} " +
		"--enable-memory-saver --enable-weights-cpu-backup"},
}

// projectHere is nil unless the working folder is the top of one.
func projectHere() *project {
	for _, each := range projects {
		if _, err := os.Stat(each.mark); err == nil {
			return &each
		}
	}
	return nil
}

// settings are the keys that test the working tree against where it left the project's main line.
func (p *project) settings(ctx context.Context, model string) (map[string]string, error) {
	var err error
	for _, base := range []string{
		"upstream/HEAD", "upstream/main", "upstream/master", "origin/HEAD", "origin/main", "origin/master", "main", "master",
		"HEAD",
	} {
		if _, err = checkout.Find(ctx, base+"...", ""); err == nil {
			return map[string]string{
				"source.git": base + "...", "source.build": p.build(), "servers.cmd": fmt.Sprintf(p.command, model),
			}, nil
		}
	}
	return nil, err
}
