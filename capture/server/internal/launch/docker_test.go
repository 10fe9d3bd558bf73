package launch

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"
)

// fakeDocker keeps a container's name until it is removed, and runs $CONTAINER in the foreground unless given -d.
const fakeDocker = `#!/bin/sh
case $* in
run*)
	mkdir "$0.name" 2>/dev/null || { echo "Conflict. The container name is already in use"; exit 125; }
	case $* in *" -d "*) sh -c "$CONTAINER" >/dev/null 2>&1 & ;; *) exec sh -c "$CONTAINER" ;; esac ;;
"rm -f "*) rmdir "$0.name" ;;
esac
`

func TestTheDocumentedContainerStartsAgainAndShowsItsDeath(t *testing.T) {
	page, err := os.ReadFile("../../../../docs/validating-a-patch.md")
	recipe := regexp.MustCompile("(?s)--cmd '(docker run .*?)'.*?--stop-cmd '(.*?)'").FindStringSubmatch(string(page))
	if recipe == nil {
		t.Fatal("the page has no recipe:", err)
	}
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "docker"), []byte(fakeDocker), 0o700); err != nil {
		t.Fatal(err)
	}
	t.Setenv("PATH", dir+string(os.PathListSeparator)+os.Getenv("PATH"))
	spec := newSpec(t, "exec SERVE")
	serving := spec.Command
	spec.Command, spec.StopCommand = recipe[1], recipe[2]

	t.Setenv("CONTAINER", "echo out of memory; exit 1")
	_, err = Start(t.Context(), spec)
	wantText(t, err, "ended (exit status 1) before it was ready", "out of memory")

	t.Setenv("CONTAINER", serving)
	for range 2 {
		if err := mustStart(t, spec).Stop(); err != nil {
			t.Fatal(err)
		}
	}
}
