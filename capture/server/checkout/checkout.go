// Package checkout builds the two sides of a comparison from a git repository, each in a tree of its own. The trees and
// stock's captures are kept for the next run. The user's checkout and its repository are only read.
package checkout

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/inferpair/inferpair/capture/internal/credential"
	"github.com/inferpair/inferpair/capture/record"
)

// Pair is the two sides.
type Pair struct {
	// Stock and Patched are complete once their files are in place.
	Stock, Patched *record.Source
	// Dir holds the trees and the captures. Each checkout and build command has its own, since a build folder remembers
	// the options that it was once given.
	Dir string

	repository repository
	here       string // the working folder, which is in the repository
	build      string
	trees      []*tree
	lock       *os.File
}

// Find reads a range such as "main", "main..topic" or "main...", as the repository around the working folder has it.
// Three dots make stock the commit at which the sides parted. With nothing after the base, patched is the working tree.
// It writes nothing.
func Find(ctx context.Context, revisions, build string) (*Pair, error) {
	found, err := repository{dir: "."}.git(ctx, "", "rev-parse", "--show-toplevel", "--show-prefix")
	if err != nil {
		return nil, fmt.Errorf("--git works in a git checkout: %w", err)
	}
	top, prefix, _ := strings.Cut(found, "\n")
	p := &Pair{repository: repository{dir: top}, here: filepath.Join(top, prefix), build: build}
	base, head, _ := strings.Cut(revisions, "..")
	head, fromParting := strings.CutPrefix(head, ".")
	p.Stock, p.Patched = &record.Source{Ref: base}, &record.Source{Ref: head}
	if p.Stock.Commit, err = p.repository.commit(ctx, base); err != nil {
		return nil, err
	} else if p.Patched.Commit, err = p.repository.commit(ctx, cmp.Or(head, "HEAD")); err != nil {
		return nil, err
	}
	if fromParting {
		if p.Stock.Commit, err = p.repository.git(ctx, "", "merge-base", p.Stock.Commit, p.Patched.Commit); err != nil {
			return nil, fmt.Errorf("--git %q: no commit was found that both sides come from: %w", revisions, err)
		}
	}
	cache, err := Cache()
	p.Dir = filepath.Join(cache, fmt.Sprintf("%s-%.8s", filepath.Base(top), sum(top, build)))
	for side, source := range []*record.Source{p.Patched, p.Stock} { // the patch is the likelier not to build
		own := &tree{Source: source, side: []string{"patched", "stock"}[side]}
		own.home = filepath.Join(p.Dir, own.side)
		// A tree lies as deep as the checkout does, so that a path such as ../models leads to a place of its own.
		source.Root, source.Dir = filepath.Join(own.home, top), filepath.Join(own.home, p.here)
		source.From, source.Build, source.Digest = p.here, credential.InCommand(build).Redacted(), own.side
		p.trees = append(p.trees, own)
	}
	return p, err
}

// Place brings both trees up to date, and holds them until Close. Foreign says that an untracked file, given by its
// whole path, is no part of the patch.
func (p *Pair) Place(ctx context.Context, foreign func(path string) bool) (err error) {
	if p.lock, err = lock(p.Dir); err != nil {
		return err
	}
	for _, own := range p.trees {
		own.foreign = foreign
		if err := own.place(ctx, p.repository); err != nil {
			return fmt.Errorf("cannot lay out the %s side's files: %w", own.side, err)
		}
	}
	patched, stock := p.trees[0].files, p.trees[1].files
	for _, name := range slices.Concat(slices.Collect(maps.Keys(stock)), slices.Collect(maps.Keys(patched))) {
		if stock[name] != patched[name] {
			p.Patched.Changed = append(p.Patched.Changed, name)
		}
	}
	slices.Sort(p.Patched.Changed)
	p.Patched.Changed = slices.Compact(p.Patched.Changed)
	return nil
}

// IsBehind reports whether stock has commits that the patched side lacks, which then count as part of the patch.
func (p *Pair) IsBehind(ctx context.Context) bool {
	_, err := p.repository.git(ctx, "", "merge-base", "--is-ancestor", p.Stock.Commit, p.Patched.Commit)
	return err != nil
}

// Close lets another run have the trees. P may be nil.
func (p *Pair) Close() {
	if p != nil && p.lock != nil {
		_ = p.lock.Close() // nothing was written to it
	}
}

func sum(parts ...any) string { return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q", parts))) }
