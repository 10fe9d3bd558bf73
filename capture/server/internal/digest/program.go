package digest

import (
	"regexp"
	"slices"
)

var (
	sharedLibrary = regexp.MustCompile(`^/.*\.so(\.[\w.-]+)?( \(deleted\))?$`)
	ofSystem      = regexp.MustCompile(`^(/usr)?/(s?bin|lib|lib32|lib64|libexec)/`)
	// compiledAtRunTime matches what Triton and torch.compile make, which varies with the requests and their caches.
	compiledAtRunTime = regexp.MustCompile(`/(\.triton|torchinductor_[^/]*|torch_compile_cache)/`)
)

// programFiles lists the executables and the loaded libraries, since a kernel patch often changes only a library.
// One that was replaced after it was loaded is listed under a name that cannot be read, which voids the digest.
func programFiles(processes []process) []string {
	executable := processes[0].executable
	var files []string
	for _, each := range processes {
		files = append(append(files, each.executable), each.libraries...)
	}
	slices.Sort(files)
	return append([]string{executable}, slices.DeleteFunc(slices.Compact(files), func(path string) bool {
		// A program that is installed with the system has its own libraries among the system's.
		foreign := ofSystem.MatchString(path) && !ofSystem.MatchString(executable)
		return path == executable || foreign || compiledAtRunTime.MatchString(path)
	})...)
}
