package digest

import (
	"os"
	"strings"
	"testing"
	"time"
)

// identify gives the setup of a server on port 8000. "@" in its command stands for a folder.
func identify(t *testing.T, dir, command string, libraries ...string) string {
	t.Helper()
	server := process{dir: dir, began: time.Now()}
	for word := range strings.FieldsSeq(strings.ReplaceAll(command, "@", dir)) {
		if server.arguments == nil && strings.Contains(word, "=") {
			server.environment = append(server.environment, word)
		} else {
			server.arguments = append(server.arguments, word)
		}
	}
	server.executable = server.absolute(server.arguments[0])
	for _, library := range libraries {
		server.libraries = append(server.libraries, server.absolute(library))
	}
	processes := []process{server}
	found := Server{Program: of(t.Context(), programFiles(processes))}
	found.Program.Sources = sourcesOf(t.Context(), processes, rootsOf(processes, process.importRoots), 0)
	return setupOf(t.Context(), processes, found, Door{Port: 8000})
}

func TestASetupFollowsWhatGoesIntoAServer(t *testing.T) {
	const files, command = "bin/server bin/libk.so m.gguf settings.json", "A=1 @/bin/server -m m.gguf -c @/settings.json --port 8000"
	usual := identify(t, folder(t, files), command, "bin/libk.so")
	if moved := identify(t, folder(t, files), "PWD=@ SHLVL=3 LD_LIBRARY_PATH=@/bin "+command, "bin/libk.so"); moved != usual || usual == "" {
		t.Errorf("a copy in another folder is %q, and not %q", moved, usual)
	}
	for changed := range strings.FieldsSeq(files) {
		dir := folder(t, files)
		must(t, os.WriteFile(dir+"/"+changed, []byte("patch"), 0o666))
		if identify(t, dir, command, "bin/libk.so") == usual {
			t.Errorf("a patch in %s went unseen", changed)
		}
	}
	for _, other := range []string{"B=1 " + command, "RUNNER_V2=1 " + command, "TERMINATE=1 " + command, command + " --fast", strings.Replace(command, "A=1", "A=2", 1)} {
		if identify(t, folder(t, files), other, "bin/libk.so") == usual {
			t.Errorf("%s is taken for the same", other)
		}
	}
	if setup := identify(t, folder(t, "bin/node"), "bin/node server.js"); setup != "" {
		t.Errorf("a program whose code cannot be seen is %q", setup)
	}
}

func TestAPatchInPythonFilesIsSeen(t *testing.T) {
	const site = "env/lib/python3.12/site-packages/"
	const code = site + "engine/__init__.py " + site + "engine/layers/moe.py " + site + "engine/configs/tuned.json " +
		"checkout/kernels/attention.py linked/ops.py extra/hook.py app/serve.py app/helper.py kernels/__init__.py elsewhere/tool.py"
	const others = site + "engine/__pycache__/moe.pyc app/result/report.json app/.git/hook.py"
	const command = "PYTHONPATH=@/extra @/env/bin/python app/serve.py --port 8000"
	installed := func() string {
		dir := folder(t, code+" "+others+" env/bin/python env/pyvenv.cfg "+site+"k.dist-info/RECORD")
		origin := `{"url": "file://` + dir + `/checkout", "dir_info": {"editable": true}}`
		must(t, os.WriteFile(dir+"/"+site+"k.dist-info/direct_url.json", []byte(origin), 0o666))
		must(t, os.WriteFile(dir+"/"+site+"easy.pth", []byte("import x\n"+dir+"/linked\n"), 0o666))
		return dir
	}
	same := installed()
	setupIn := func(dir string) string { return identify(t, dir, command) }
	if setupIn(same) == "" || setupIn(same) != setupIn(installed()) {
		t.Fatal("two installations of the same code differ")
	}
	for changed := range strings.FieldsSeq(code + " " + others) {
		dir := installed()
		must(t, os.WriteFile(dir+"/"+changed, []byte("patch"), 0o666))
		if seen := setupIn(dir) != setupIn(same); seen != strings.Contains(code, changed) {
			t.Errorf("a change in %s is seen: %t", changed, seen)
		}
	}
	old := process{executable: same + "/env/bin/python", arguments: []string{"python", "app/serve.py"}, dir: same,
		began: time.Now().Add(-time.Hour)}
	if sources := sourcesOf(t.Context(), []process{old}, old.importRoots(), 0); sources != "" {
		t.Errorf("files that were written after the server began are taken for its own: %s", sources)
	}
}

func TestOnlyCodeThatAServerImportsMakesAnotherBuild(t *testing.T) {
	const files = "env/bin/python env/bin/uvicorn env/pyvenv.cfg app.py engine/__init__.py notes/plot.py __init__.py out/report.json"
	for command, want := range map[string]string{
		"env/bin/python env/bin/uvicorn app:app": "app.py engine/__init__.py",
		"env/bin/python -m engine.serve":         "app.py engine/__init__.py",
		"env/bin/python -m installed.serve":      "",
		"env/bin/python notes/plot.py":           "notes/plot.py",
	} {
		dir := folder(t, files)
		server := []process{{executable: dir + "/env/bin/python", arguments: strings.Fields(command), dir: dir, began: time.Now()}}
		sources := func() string { return sourcesOf(t.Context(), server, rootsOf(server, process.importRoots), 0) }
		for changed := range strings.FieldsSeq("app.py engine/__init__.py notes/plot.py out/report.json") {
			before := sources()
			must(t, os.WriteFile(dir+"/"+changed, []byte("patch"), 0o666))
			if seen := sources() != before; seen != strings.Contains(want, changed) {
				t.Errorf("%s: a change in %s is seen: %t", command, changed, seen)
			}
		}
	}
}

func TestAFolderThatAVariableNamesCounts(t *testing.T) {
	dir := folder(t, "bin/server tuned/moe.json")
	before := identify(t, dir, "TUNED=tuned bin/server")
	must(t, os.WriteFile(dir+"/tuned/moe.json", []byte("patch"), 0o666))
	if identify(t, dir, "TUNED=tuned bin/server") == before {
		t.Error("a patch in it went unseen")
	}
}

func TestNamedFilesLeaveOutLogsAndKeys(t *testing.T) {
	dir := folder(t, "settings.yaml server.log key")
	server := process{dir: dir, arguments: strings.Fields("server --config=settings.yaml --log server.log --api-key-file key")}
	server.written = []string{server.resolved("server.log")}
	for changed, want := range map[string]bool{"settings.yaml": true, "server.log": false, "key": false} {
		before := OfNamedFiles(namedFilesOf(server))
		must(t, os.WriteFile(dir+"/"+changed, []byte("other"), 0o666))
		if seen := OfNamedFiles(namedFilesOf(server)) != before; seen != want {
			t.Errorf("a change in %s is seen: %t", changed, seen)
		}
	}
}
