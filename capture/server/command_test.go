package server

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/inferpair/inferpair/capture/record"
)

func TestAServerMustRunSomethingOfItsTree(t *testing.T) {
	root := t.TempDir()
	installed := t.TempDir()
	for _, path := range []string{
		root + "/build/server", root + "/build/libk.so", root + "/python/engine/__init__.py", root + "/python/engine/ops/norm.py",
		installed + "/engine/ops/norm.py",
	} {
		if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil || os.WriteFile(path, nil, 0o777) != nil {
			t.Fatal(err)
		}
	}
	files := func(paths ...string) *record.Digest {
		var seen record.Digest
		for _, path := range paths {
			seen.Files = append(seen.Files, record.FileDigest{Path: path})
		}
		return &seen
	}
	python := func(roots ...string) *record.Digest {
		return &record.Digest{Files: []record.FileDigest{{Path: "/usr/bin/python3"}}, SourceRoots: roots}
	}
	for _, c := range []struct {
		command string
		seen    *record.Digest
		runs    bool
	}{
		{"vllm serve m --chat-template ./t.jinja", python("/usr/lib/site-packages", "/home/me/vllm"), false},
		{"vllm serve m", python(root + "-other"), false},
		{"NEW=1 llama-server --path .", files("/opt/bin/llama-server"), false},
		{"build/server", files(root+"/build/server", root+"/build/libk.so", "/opt/libcuda.so.1"), true},
		{"LD_LIBRARY_PATH=/opt build/server", files(root+"/build/server", "/opt/libk.so.0.9"), false},
		{"PYTHONPATH=. python -m engine", python(root, installed), false},
		{"PYTHONPATH=python python -m engine", python(root+"/python", installed), true},
		{".venv/bin/vllm serve m", python(root + "/.venv/lib/site-packages"), true},
		{"docker run --rm one-tag build/server", nil, false},
		{"docker run --rm $(cat image.id)", nil, true},
		{`podman run -v "$PWD":/src image`, nil, true},
		{"ssh -L 1:localhost:1 host 'cd work && build/server'", nil, false},
		{"llama-server -m m.gguf", nil, false},
		{"build/server -m m.gguf", nil, true},
	} {
		s := Server{Target: Target{Command: c.command, Source: &record.Source{Root: root, Dir: root, Changed: []string{"python/engine/ops/norm.py"}}}, Info: &record.Server{ProgramDigest: c.seen}}
		if err := s.CheckSource(); (err == nil) != c.runs {
			t.Errorf("%s: %v", c.command, err)
		}
	}
}

func TestAPortInTheCommandGivesTheURL(t *testing.T) {
	for command, want := range map[string]string{
		"serve --port 8123": "127.0.0.1:8123", "serve --port='8123' -x": "127.0.0.1:8123", "serve --metrics-port 9": "",
		"worker --port 1 & router --port 2": "", "docker run -p 9:80 image --port 80": "",
	} {
		if target := (Target{Command: command}); target.ChoosePort() != nil || target.URL != want {
			t.Errorf("%s: got %q", command, target.URL)
		}
	}
}

func TestThisMachineDoesNotDescribeAServerOverSSH(t *testing.T) {
	for location, want := range map[Location]bool{"": true, Local: false} {
		s, err := New(Target{URL: "127.0.0.1:1", Command: "ssh -L 1:127.0.0.1:1 host serve", Location: location}, Options{})
		if err != nil || s.Remote() != want {
			t.Errorf("%q: %v", location, err)
		}
	}
}
