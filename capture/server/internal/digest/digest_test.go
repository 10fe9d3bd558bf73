package digest

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/inferpair/inferpair/capture/record"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// folder holds the named files, each with its name as its content.
func folder(t *testing.T, names string) string {
	t.Helper()
	dir, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	for name := range strings.FieldsSeq(names) {
		must(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o777))
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(name), 0o666))
	}
	return dir
}

func TestSmallFilesAreReadWhole(t *testing.T) {
	dir := folder(t, "abc a")
	const ofABC = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"
	const ofA = "ca978112ca1bbdcafac231b39a23dc4da786eff8147c4e72b9807785afee48bb"
	want := &record.Digest{Sum: ofABC, Files: []record.FileDigest{{Path: dir + "/abc", Bytes: 3, Sum: ofABC}}}
	if got := of(t.Context(), []string{dir + "/abc"}); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
	both := fmt.Sprintf("%x", sha256.Sum256([]byte(ofABC+"\n"+ofA+"\n")))
	if got := of(t.Context(), []string{dir + "/a", dir + "/abc"}); got.Sum != both || got.Sampled {
		t.Errorf("got %+v, want the sum %s", got, both)
	}
	must(t, syscall.Mkfifo(dir+"/pipe", 0o666))
	for _, path := range []string{dir + "/pipe", "/dev/zero", dir, dir + "/absent"} {
		if got := of(t.Context(), []string{dir + "/a", path}); got != nil {
			t.Errorf("with %s: got %+v", path, got)
		}
	}
}

func TestALargeFileIsSampled(t *testing.T) {
	const size int64 = 100e9
	file, err := os.Create(filepath.Join(t.TempDir(), "sparse"))
	must(t, err)
	defer file.Close()
	if err := file.Truncate(size); err != nil {
		t.Skip("no sparse files:", err)
	}
	last := of(t.Context(), []string{file.Name()})
	zeros := sha256.Sum256(append([]byte("100000000000\n"), make([]byte, 4<<20)...))
	if !last.Sampled || last.Sum != fmt.Sprintf("%x", zeros) {
		t.Errorf("got %+v", last)
	}
	for _, offset := range []int64{0, size * 64 / 127, size - 1, size} {
		_, err := file.WriteAt([]byte{1}, offset)
		must(t, err)
		next := of(t.Context(), []string{file.Name()})
		if !last.Differs(next) {
			t.Errorf("a byte at %d went unseen", offset)
		}
		last = next
	}
}

func TestModelFiles(t *testing.T) {
	dir := folder(t, "a.gguf b.gguf blob1 blob2 hf/1.safetensors hf/config.json hf/README.md "+
		"hf/old/2.pth bare/config.json half-00001-of-00002.gguf")
	must(t, os.Symlink("blob1", dir+"/s-00001-of-00002.gguf"))
	must(t, os.Symlink("blob2", dir+"/s-00002-of-00002.gguf"))
	const shards = "s-00001-of-00002.gguf s-00002-of-00002.gguf"
	for _, c := range []struct{ command, mapped, said, want string }{
		{"server -m a.gguf -md b.gguf", "b.gguf", "a.gguf", "a.gguf"},
		{"server -hf o/s", "blob1", dir + "/s-00001-of-00002.gguf", shards},
		{"vllm serve hf", "", "hf", "hf/1.safetensors hf/config.json"},
		{"python -m server --model-path=hf", "", "", "hf/1.safetensors hf/config.json"},
		{"runner --model blob1", "", "", "blob1"},
		{"router -m a.gguf -m b.gguf", "", "", ""},
		{"tunnel --to elsewhere", "b.gguf", dir + "/a.gguf", ""},
		{"vllm serve owner/name", "", "owner/name", ""},
		{"vllm serve bare", "", "bare", ""},
		{"server -m half-00001-of-00002.gguf", "", "", ""},
	} {
		server := process{
			arguments: strings.Fields(c.command), dir: dir, mapped: []string{dir + "/" + c.mapped}, began: time.Now(),
		}
		got := strings.Join(modelFiles([]process{server}, c.said), " ")
		if strings.ReplaceAll(got, dir+"/", "") != c.want {
			t.Errorf("%s: got %q, want %q", c.command, got, c.want)
		}
		server.began = server.began.Add(-time.Hour)
		if got := modelFiles([]process{server}, c.said); got != nil {
			t.Errorf("%s: got %q, which were written after the server began", c.command, got)
		}
	}
}

func TestProgramFiles(t *testing.T) {
	libraries := []string{"/b/libggml.so.0", "/usr/lib/libc.so.6", "/home/u/.triton/cache/X/launcher.so"}
	worker := process{executable: "/b/server", libraries: []string{"/a/_C.abi3.so", "/b/libggml.so.0"}}
	for executable, want := range map[string][]string{
		"/b/server":       {"/b/server", "/a/_C.abi3.so", "/b/libggml.so.0"},
		"/usr/bin/server": {"/usr/bin/server", "/a/_C.abi3.so", "/b/libggml.so.0", "/b/server", "/usr/lib/libc.so.6"},
	} {
		got := programFiles([]process{{executable: executable, libraries: libraries}, worker})
		if !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestProgramChanges(t *testing.T) {
	program := func(files string) *record.Digest {
		digest := &record.Digest{}
		for file := range strings.FieldsSeq(files) {
			path, sum, _ := strings.Cut(file, "=")
			digest.Files = append(digest.Files, record.FileDigest{Path: path, Sum: sum})
		}
		return digest
	}
	was := program("/a/server=1 /a/libk.so.1=2 /a/x/_C.so=3")
	for now, want := range map[string][]string{
		"/b/server=1 /b/libk.so.1=2 /b/x/_C.so=3":                           nil,
		"/a/server=1 /a/libk.so.1=2 /a/x/_C.so=3 /a/y/_C.so=4 /a/lazy.so=5": nil,
		"/a/server=1 /a/libk.so.2=6 /a/x/_C.so=7":                           {"libk.so.2", "_C.so"},
		"/a/other=8": {"other"},
	} {
		if got := was.Changes(program(now)); !slices.Equal(got, want) {
			t.Errorf("%s: got %q, want %q", now, got, want)
		}
	}
	if unknown := (*record.Digest)(nil); was.Changes(nil) != nil || unknown.Changes(was) != nil || unknown.Differs(was) {
		t.Error("what is not known counts as changed")
	}
}
