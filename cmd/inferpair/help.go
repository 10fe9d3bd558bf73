package main

import (
	"slices"

	"github.com/urfave/cli/v3"
)

// usualFlags are those of `run` that most people need.
var usualFlags = []string{
	"git", "build", "cmd", "stock-env", "patched-env", "stock", "patched",
	"quick", "requests", "tolerance", "format", "out",
}

const runExamples = `Your uncommitted work against main, in a llama.cpp checkout:
  inferpair run --git main --build 'cmake -B build && cmake --build build -t llama-server' \
    --cmd 'build/bin/llama-server -m ~/model.gguf --port {port}'

Two settings of one server:
  inferpair run --cmd 'vllm serve ~/model --port {port}' --patched-env VLLM_BATCH_INVARIANT=1

Two servers that are up:
  inferpair run --stock localhost:8000 --patched localhost:8001`

// shortHelp is what `run --help` prints. The other flags stay visible to --help-all and to the shell's completion.
func shortHelp(run *cli.Command) string {
	text := "inferpair run - " + run.Usage + "\n\nExamples:\n\n" + runExamples + "\n\nFlags:\n"
	for _, name := range usualFlags {
		text += "  " + onlyFlags(slices.Clone(run.Flags), name)[0].String() + "\n"
	}
	return text + "\nExit codes: 0 pass, 1 fail, 2 wrong usage or set-up, 3 inconclusive.\n" +
		"`inferpair run --help-all` lists every flag, and `inferpair init` writes them to a file.\n"
}
