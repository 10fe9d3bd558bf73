package rundir

import (
	"os"
	"path/filepath"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/cmd/inferpair/internal/config"
)

// PolicyFile is where a run keeps its policy, for later commands on that folder.
func PolicyFile(dir string) string { return filepath.Join(dir, "gate.toml") }

// SavePolicy stores the policy in a folder.
func SavePolicy(dir string, settings *config.Case) error {
	content, err := settings.StoredPolicy()
	if err != nil {
		return err
	}
	return write(PolicyFile(dir), content)
}

// BeginRun stores a run's policy before anything is captured, so that captures which end early are never judged by
// another. If the run is then refused, undo leaves the folder as it was.
func BeginRun(dir string, settings *config.Case) (undo func(), err error) {
	if err := CheckRun(dir, settings.Reference.URL != ""); err != nil {
		return nil, err
	}
	wasThere, captured := exists(dir), checksums(dir)
	earlier, unread := os.ReadFile(PolicyFile(dir))
	return func() {
		if checksums(dir) != captured {
			return
		}
		if _, _ = RemoveOwn(PolicyFile(dir)); unread == nil {
			_ = write(PolicyFile(dir), earlier)
		} else if !wasThere {
			_ = os.Remove(dir) // which it is only if it is empty
		}
	}, SavePolicy(dir, settings)
}

// checksums change whenever either of a run's captures does.
func checksums(dir string) (sums [2]string) {
	stock, patched := Sides(dir)
	for i, side := range []string{stock, patched} {
		if capture, err := record.Open(side); err == nil {
			sums[i] = capture.Checksum
		}
	}
	return sums
}
