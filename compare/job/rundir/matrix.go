package rundir

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/result"
)

// Matrix is what the folder of a matrix says of itself. Each case that was run is a run's folder inside it.
type Matrix struct {
	Digest string   `json:"config_digest"`
	Cases  []string `json:"cases"` // all that the config has, in its order
	// Chosen has an entry for each case that was to be run here. A folder without an entry counts for nothing.
	Chosen map[string]Attempt `json:"chosen"`
}

// Attempt is how a case ended. It is zero until then.
type Attempt struct {
	Error string `json:"error,omitempty"`
	// Status, Doubtful and Settings only tell --resume which cases are finished. A verdict comes from the captures.
	Status   result.Status `json:"status,omitempty"`
	Doubtful bool          `json:"doubtful,omitempty"` // more requests or runs could settle it
	Settings string        `json:"settings_digest,omitempty"`
	// Captures are the IDs of the stock and the patched capture, so that no others are taken for this run's.
	Captures [2]string `json:"captures,omitzero"`
}

// Membership is what the folder of a case says of its matrix, so that it is judged alike wherever it is moved.
type Membership struct {
	Name  string `json:"name"`
	Among int    `json:"cases"`
}

func matrixFile(dir string) string     { return filepath.Join(dir, "matrix.json") }
func membershipFile(dir string) string { return filepath.Join(dir, "case.json") }

var (
	caseName = regexp.MustCompile(`^[A-Za-z0-9]([\w.-]{0,62}\w)?$`)
	ownName  = regexp.MustCompile(`^(stock|patched|reference|case|gate\.toml|(matrix|case|captures)\.json|report\..*)$`)
)

// CheckCaseNames refuses names that cannot each be a folder beside the reports, on any file system.
func CheckCaseNames(names []string) error {
	seen := map[string]bool{}
	for i, name := range names {
		folded := strings.ToLower(name)
		switch {
		case name == "":
			return fmt.Errorf("case number %d has no name; give each [[case]] one", i+1)
		case !caseName.MatchString(name):
			return fmt.Errorf("the case name %q cannot name a folder; use up to 64 letters, digits and underscores, "+
				"with dots and hyphens only between them", name)
		case ownName.MatchString(folded):
			return fmt.Errorf("the case name %q is one that inferpair uses in a run's folder; choose another", name)
		case seen[folded]:
			return fmt.Errorf("two cases are named %q, capitals aside; give each a name of its own", name)
		}
		seen[folded] = true
	}
	return nil
}

// IsMatrix reports whether a matrix was run into a folder, and no single comparison after it.
func IsMatrix(dir string) bool {
	stock, _ := Sides(dir)
	return exists(matrixFile(dir)) && !record.Begun(stock)
}

// LoadMatrix reads the folder of a matrix, which may have come from anyone.
func LoadMatrix(dir string) (matrix Matrix, err error) {
	if err := readJSON(matrixFile(dir), &matrix); err != nil {
		return matrix, err
	}
	if err := CheckCaseNames(matrix.Cases); err != nil {
		return matrix, fmt.Errorf("%s is damaged: %w", matrixFile(dir), err)
	} else if len(matrix.Cases) == 0 {
		return matrix, fmt.Errorf("%s is damaged: it names no case", matrixFile(dir))
	}
	return matrix, nil
}

// Begin readies a folder for the matrix. To resume, it keeps what the folder knows of its cases. If the config file has
// changed since, that is only of those whose settings still have the same digest.
func (m *Matrix) Begin(dir string, resume bool, settings map[string]string) error {
	if stock, _ := Sides(dir); record.Begun(stock) {
		return fmt.Errorf("%s holds a run without cases; choose another --out", dir)
	}
	if err := checkFree(append(reportPaths(dir), matrixFile(dir))...); err != nil {
		return err
	}
	for _, name := range m.Cases {
		own := filepath.Join(dir, name)
		if err := RefuseLink(own); err != nil {
			return err
		}
		if stock, _ := Sides(own); !resume && exists(filepath.Join(stock, "manifest.json")) {
			return fmt.Errorf("%s already holds a capture of case %s; choose another --out, "+
				"or add --resume to continue it", dir, name)
		}
	}
	m.Chosen = map[string]Attempt{}
	var earlier Matrix
	if resume {
		earlier, _ = LoadMatrix(dir) // without it, each case is resumed as a single run is
	}
	for _, name := range m.Cases {
		attempt, found := earlier.Chosen[name]
		if now, known := settings[name]; found && (earlier.Digest == m.Digest || known && attempt.Settings == now) {
			m.Chosen[name] = attempt
		}
	}
	return nil
}

// Save stores the matrix in its folder.
func (m *Matrix) Save(dir string) error { return writeJSON(matrixFile(dir), m) }

// Save marks a run's folder as that of a case.
func (m Membership) Save(dir string) error { return writeJSON(membershipFile(dir), m) }

// LoadMembership is zero for the folder of a run that is no case of a matrix.
func LoadMembership(dir string) (member Membership, err error) {
	if err := readJSON(membershipFile(dir), &member); !errors.Is(err, fs.ErrNotExist) {
		return member, err
	}
	return member, nil
}

// IDs identify the stock and the patched capture.
func (c Captures) IDs() (ids [2]string, err error) {
	for i, dir := range []string{c.Stock, c.Patched} {
		capture, err := record.Open(dir)
		if err != nil {
			return ids, err
		}
		ids[i] = capture.ID
	}
	return ids, nil
}

// RefuseLink keeps what is written for a case inside the folder of its matrix.
func RefuseLink(dir string) error {
	if _, err := os.Readlink(dir); err == nil {
		return fmt.Errorf("%s is a link, which could lead out of the folder; choose another --out", dir)
	}
	return nil
}

// Check says why the folder of a case cannot be judged as the result of this attempt, or is nil.
func (a Attempt) Check(dir string) error {
	switch {
	case a.Error != "":
		return errors.New(a.Error)
	case a.Status == "":
		return fmt.Errorf("its run into %s did not finish; `inferpair run --resume` continues it", dir)
	}
	captures := OwnCaptures(dir)
	for _, path := range []string{dir, captures.Stock, captures.Patched, captures.Reference, PolicyFile(dir)} {
		// Without its stored policy, a case would be judged by a laxer one.
		if info, err := os.Lstat(path); err != nil && path != captures.Reference {
			return fmt.Errorf("cannot read %s: %w", path, errors.Unwrap(err))
		} else if err == nil && !info.IsDir() && !info.Mode().IsRegular() {
			return fmt.Errorf("%s is a link or a special file, which could lead out of the folder", path)
		}
	}
	ids, err := captures.IDs()
	if err == nil && ids != a.Captures {
		return fmt.Errorf("%s holds other captures than the matrix took", dir)
	}
	return err
}
