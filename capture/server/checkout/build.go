package checkout

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"time"

	"github.com/inferpair/inferpair/capture/internal/credential"
	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/capture/server/internal/digest"
	"github.com/inferpair/inferpair/capture/server/internal/launch"
)

// Build runs the build command in each tree whose files or surroundings are not those of its last build.
func (p *Pair) Build(ctx context.Context, say func(string)) error {
	for _, own := range p.trees {
		wanted := sum(own.Digest, own.Commit, own.Dir, digest.Surroundings(), own.toolsOf(p.build))
		if p.build == "" || own.state.Built == wanted {
			continue
		}
		began, logPath := time.Now(), own.home+".log"
		say(fmt.Sprintf("%s: building %s; the log is %s", own.side, own.Source, logPath))
		own.state.Built = ""
		log, err := os.Create(logPath)
		if err = errors.Join(err, own.save(), os.MkdirAll(own.Dir, 0o777)); err != nil {
			return err
		}
		// Without the first, CMake's makefiles use one core. The second lets ccache serve one tree from the other.
		helps := []string{fmt.Sprint("CMAKE_BUILD_PARALLEL_LEVEL=", runtime.NumCPU()), "CCACHE_BASEDIR=" + own.Root}
		secrets := credential.NewScrubber(append(credential.OfEnvironment(), credential.InCommand(p.build).Values()...))
		err = launch.Run(ctx, launch.Spec{
			Command: p.build, Dir: own.Dir, Environment: append(helps, environment()...), Log: log, Scrub: secrets.Scrub,
		})
		if err = errors.Join(err, log.Close()); err != nil {
			return fmt.Errorf("the %s side does not build: %w\nthe whole log is %s", own.side, err, logPath)
		}
		own.state.Built = wanted
		if err := own.save(); err != nil {
			return err
		}
		say(fmt.Sprintf("%s: built in %v", own.side, time.Since(began).Round(time.Second)))
	}
	return nil
}

// toolsOf marks the scripts and programs outside the tree that a build command names.
func (t *tree) toolsOf(build string) (marks []string) {
	for _, path := range namedBy(build, t.Dir) {
		if !record.Within(t.home, path) {
			mark, _, _ := markOf(path) // it was there just now
			marks = append(marks, mark)
		}
	}
	return marks
}
