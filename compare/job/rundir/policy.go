package rundir

import (
	"context"
	"os"
	"path/filepath"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/job"
	"github.com/inferpair/inferpair/compare/report"
)

// PolicyFile is where a run keeps its policy, for later commands on that folder.
func PolicyFile(dir string) string { return filepath.Join(dir, "gate.toml") }

// PolicyHeading opens a stored policy. It is a comment, so that the file also serves as a config file.
const PolicyHeading = "# inferpair stored this policy. Given as flags:"

// Run runs a job whose captures are in a folder. It stores the policy before anything is captured, so that captures
// which end early are never judged by another. If the run is then refused, the folder is left as it was.
func Run(ctx context.Context, work job.Job, dir string, policy []byte) (outcome report.Variant, err error) {
	if err := CheckRun(dir, work.Reference.URL != ""); err != nil {
		return outcome, err
	}
	wasThere, captured := exists(dir), checksums(dir)
	earlier, unread := os.ReadFile(PolicyFile(dir))
	if err := write(PolicyFile(dir), policy); err != nil {
		return outcome, err
	}
	if outcome, err = work.Run(ctx); err == nil || ctx.Err() != nil || checksums(dir) != captured {
		return outcome, err
	}
	if _, _ = RemoveOwn(PolicyFile(dir)); unread == nil {
		_ = write(PolicyFile(dir), earlier)
	} else if !wasThere {
		_ = os.Remove(dir) // which it is only if it is empty
	}
	return outcome, err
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
