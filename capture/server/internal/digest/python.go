package digest

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	json "github.com/goccy/go-json"
)

// Python reads a module and closes it, so the kernel cannot tell which files a server runs. This file finds the folders
// that it imports from instead. A change to their modules and packages makes it another build. A change to any other
// code nearby, which a program may add to its own path, only leaves that in doubt.

var (
	python     = regexp.MustCompile(`/(python|pypy)[\d.]*t?$`)
	identifier = regexp.MustCompile(`^[\pL_][\pL\d_]*$`)
	// moduleName matches an argument such as pkg.server or app:create, and gives its first part.
	moduleName = regexp.MustCompile(`^(?:-m)?([\pL_][\pL\d_]*)[\pL\d_.:()]*$`)
	installed  = regexp.MustCompile(`^.*/(site|dist)-packages`)
	// packageData is what a package's kernels are compiled from or tuned by, or what it loads only when first needed.
	packageData = regexp.MustCompile(`\.(so|cu|cuh|h|hpp|cpp|json|yaml|jinja)$`)
)

const (
	// mostEntries bounds the search. An installation of vLLM has under a fifth as many.
	mostEntries = 500_000
	// namespaceDepth is how far folders without an __init__.py are followed. Python can import from those at any depth,
	// but a script's folder may be a whole home.
	namespaceDepth = 3
)

func (p process) runsPython() bool { return python.MatchString(p.executable) }

func rootsOf(processes []process, list func(process) []string) (roots []string) {
	for _, each := range processes {
		if !each.runsPython() {
			continue
		}
		for _, root := range list(each) {
			if root = each.resolved(root); !slices.Contains(roots, root) {
				roots = append(roots, root)
			}
		}
	}
	return roots
}

// nearbySourcesOf also covers the working folder, the folder above the script's, and code that is in no package.
func nearbySourcesOf(ctx context.Context, processes []process) string {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second) // it may be a whole home, on a slow file system
	defer cancel()
	return sourcesOf(ctx, processes, rootsOf(processes, func(p process) []string {
		roots := slices.DeleteFunc(p.importRoots(), installed.MatchString)
		if script := p.script(); script != "" {
			roots = append(roots, filepath.Dir(filepath.Dir(script)))
		}
		return append(roots, p.dir)
	}), namespaceDepth)
}

// sourcesOf is the sum of the Python code under some roots, wherever those lie. Outside packages it goes down
// looseDepth folders. It is empty if the code is not known, as when a file has changed since the processes began.
func sourcesOf(ctx context.Context, processes []process, roots []string, looseDepth int) string {
	if len(roots) == 0 {
		return ""
	}
	sum, entries := sha256.New(), 0
	var walk func(root, dir string, depth int, inPackage bool) bool
	walk = func(root, dir string, depth int, inPackage bool) bool {
		listed, _ := os.ReadDir(filepath.Join(root, dir)) // Python cannot import from it either
		if entries += len(listed) + 1; entries > mostEntries || ctx.Err() != nil {
			return false
		}
		marked := slices.ContainsFunc(listed, func(e fs.DirEntry) bool { return e.Name() == "__init__.py" })
		inPackage = inPackage || marked && depth > 0
		if !inPackage && depth > looseDepth && (depth > namespaceDepth || !installed.MatchString(root)) {
			return true
		}
		for _, entry := range listed {
			name := filepath.Join(dir, entry.Name())
			path := filepath.Join(root, name)
			switch {
			case strings.HasSuffix(name, ".py") || inPackage && packageData.MatchString(name):
				if file, ok := sample(path); ok && changedSince(path, processes[0].loadedBy()) {
					return false
				} else if ok {
					fmt.Fprintln(sum, name, file.Sum)
				}
			case entry.Type().IsRegular(), !identifier.MatchString(entry.Name()), entry.Name() == "__pycache__",
				compiledAtRunTime.MatchString(path + "/"), path == "/proc", path == "/sys":
			case !walk(root, name, depth+1, inPackage):
				return false
			}
		}
		return true
	}
	for _, root := range roots {
		if !walk(root, "", 0, false) {
			return ""
		}
	}
	return fmt.Sprintf("%x", sum.Sum(nil))
}

// importRoots are the folders of sys.path, apart from the standard library, as far as they can be told from outside.
func (p process) importRoots() []string {
	var roots []string
	if script := p.script(); script != "" {
		roots = append(roots, filepath.Dir(script))
	}
	if p.runsLocalModule() {
		roots = append(roots, p.dir)
	}
	roots = append(roots, filepath.SplitList(p.variable("PYTHONPATH"))...)
	for _, site := range p.siteFolders() {
		roots = append(append(roots, site), linkedFrom(site)...)
	}
	return roots
}

// script is the file that Python was told to run. It is empty for a module or an inline program.
func (p process) script() string {
	for _, argument := range p.afterName() {
		if isInline(argument) {
			break
		} else if isFile(p.absolute(argument)) {
			return p.resolved(argument)
		}
	}
	return ""
}

func (p process) namesItsCode() bool {
	return p.script() != "" || slices.ContainsFunc(p.arguments, isInline)
}

func isInline(argument string) bool {
	return strings.HasPrefix(argument, "-m") || strings.HasPrefix(argument, "-c")
}

// runsLocalModule says that an argument names a module in the working folder, as it does for `python -m` or uvicorn.
func (p process) runsLocalModule() bool {
	return slices.ContainsFunc(p.arguments, func(argument string) bool {
		name := moduleName.FindStringSubmatch(argument)
		return name != nil && (isFile(p.absolute(name[1]+".py")) || isFile(p.absolute(name[1]+"/__init__.py")))
	})
}

func isFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}

// siteFolders are where packages are installed. A virtual environment's are found from the name that its Python was
// called by, since that is only a link to the executable.
func (p process) siteFolders() (sites []string) {
	prefixes := []string{filepath.Dir(filepath.Dir(p.executable)), filepath.Join(p.variable("HOME"), ".local")}
	if prefixes[0] == "/usr" {
		prefixes = append(prefixes, "/usr/local")
	}
	if called := p.calledAs(); called != "" {
		prefix := filepath.Dir(filepath.Dir(called))
		if _, err := os.Stat(filepath.Join(prefix, "pyvenv.cfg")); err == nil {
			prefixes = []string{prefix}
		}
	}
	for _, prefix := range prefixes {
		found, _ := fs.Glob(os.DirFS(prefix), "lib/py*/*-packages") // the pattern is valid
		for _, site := range found {
			sites = append(sites, filepath.Join(prefix, site))
		}
	}
	for _, library := range p.libraries {
		if site := installed.FindString(library); site != "" && !slices.Contains(sites, site) {
			sites = append(sites, site)
		}
	}
	return sites
}

// calledAs is the path by which the process's program was started, or is empty.
func (p process) calledAs() string {
	if len(p.arguments) == 0 {
		return ""
	} else if strings.Contains(p.arguments[0], "/") {
		return p.absolute(p.arguments[0])
	}
	for _, dir := range filepath.SplitList(p.variable("PATH")) {
		path := p.absolute(filepath.Join(dir, p.arguments[0]))
		if _, err := os.Stat(path); err == nil {
			return path
		}
	}
	return ""
}

// linkedFrom lists the checkouts that are installed in a site folder without being copied there, as by pip install -e.
func linkedFrom(site string) (folders []string) {
	entries, _ := os.ReadDir(site)
	for _, entry := range entries {
		switch path := filepath.Join(site, entry.Name()); filepath.Ext(path) {
		case ".pth":
			text, _ := os.ReadFile(path)
			for line := range strings.Lines(string(text)) {
				if filepath.IsAbs(line) {
					folders = append(folders, strings.TrimSpace(line))
				}
			}
		case ".dist-info":
			var origin struct {
				URL     string
				DirInfo struct{ Editable bool } `json:"dir_info"`
			}
			text, _ := os.ReadFile(filepath.Join(path, "direct_url.json"))
			if json.Unmarshal(text, &origin) != nil || !origin.DirInfo.Editable {
				continue
			}
			if checkout, err := url.Parse(origin.URL); err == nil {
				folders = append(folders, checkout.Path)
			}
		}
	}
	return folders
}
