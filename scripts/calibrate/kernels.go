package main

import (
	"context"
	"encoding/csv"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/gate"
	"github.com/inferpair/inferpair/compare/job"
	"github.com/inferpair/inferpair/compare/result"
)

// kernelChange is a row of scripts/kernels/changes.tsv.
type kernelChange struct {
	name             string
	label            string // harmless, format or fault
	aside            bool
	acts             string
	triggers, models []string
}

func readChanges(path string) (changes []kernelChange, err error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	reader := csv.NewReader(file)
	reader.Comma, reader.Comment, reader.FieldsPerRecord = '\t', '#', 7
	rows, err := reader.ReadAll()
	for _, row := range rows {
		changes = append(changes, kernelChange{
			name: row[0], label: row[1], aside: row[2] == "aside", acts: row[4],
			triggers: strings.Split(row[5], ","), models: strings.Split(row[6], ","),
		})
	}
	return changes, err
}

// kernelPair is one change on one model, as inferpair run has judged it.
type kernelPair struct {
	kernelChange
	model, dir string

	verdict, withReference *result.Verdict // the second is nil if the model has no reference
	// passesUnder is the first of the tolerances for a deliberate change that passes it; empty if none does.
	passesUnder string
	// overLimit is the largest systematic part of a level, in multiples of its limit; NaN without twins.
	overLimit    float64
	furtherLook  bool
	rules        ruleFailures
	perplexityKL *float64
	// kl and noise are means over the positions where the change acts; NaN if it met none.
	kl, noise float64
}

func scoreKernels(
	ctx context.Context, dir string, changes []kernelChange, jobs int,
) (pairs []*kernelPair, missing int, _ error) {
	for _, change := range changes {
		for _, model := range change.models {
			pair := &kernelPair{kernelChange: change, model: model, dir: filepath.Join(dir, model, change.name)}
			if _, err := os.Stat(pair.dir + ".done"); err != nil {
				missing++
			} else {
				pairs = append(pairs, pair)
			}
		}
	}
	return pairs, missing, inParallel(ctx, jobs, pairs, func(_ int, pair *kernelPair) error {
		if err := pair.score(); err != nil {
			return fmt.Errorf("%s: %w", pair.dir, err)
		}
		return nil
	})
}

func (p *kernelPair) score() error {
	work := job.New("", "", p.dir)
	work.Policy.IgnoreSpeed = true
	outcome, err := work.Judge()
	if err != nil {
		return err
	}
	stock, err := record.Open(work.Stock.Dir)
	if err != nil {
		return err
	}
	p.verdict = outcome.Verdict
	if p.rules, err = applyRules(stock, work.Patched.Dir); err != nil {
		return err
	}
	if p.kl, p.noise, err = whereItActs(outcome.Result, stock, p.acts); err != nil {
		return err
	}
	if err := p.scoreTwins(outcome.Result); err != nil {
		return err
	}
	p.furtherLook = slices.ContainsFunc(stock.Passes, func(pass record.Pass) bool {
		return pass.View.IsTwin() && pass.Run > record.TwinsPerLook
	})
	if kl, found := perplexityKL(p.dir + ".perplexity"); found {
		p.perplexityKL = &kl
	}
	name := "reference"
	if len(stock.Schedule.Levels) == 1 {
		name += "-brief"
	}
	work.Options.Reference, err = record.Open(filepath.Join(filepath.Dir(p.dir), name))
	if errors.Is(err, record.ErrNoCapture) {
		return nil
	} else if err != nil {
		return err
	}
	outcome, err = work.Judge()
	p.withReference = outcome.Verdict
	return err
}

func (p *kernelPair) scoreTwins(measured *result.Result) error {
	p.overLimit = math.NaN()
	for _, cell := range measured.Cells {
		if part := cell.Comparison.SystematicKL; part != nil {
			if multiple := part.Mean / *p.verdict.Levels[cell.Key()].SystematicLimit; !(multiple <= p.overLimit) {
				p.overLimit = multiple
			}
		}
	}
	for _, name := range []string{"quant", "precision"} {
		tolerance, _ := gate.ParseTolerance(name)
		verdict, err := gate.Judge(measured, gate.Policy{Tolerance: tolerance})
		if err != nil {
			return err
		} else if outcomeOf(verdict) == result.Pass {
			p.passesUnder = name
		}
	}
	return nil
}

var meanKLD = regexp.MustCompile(`Mean\s+KLD:\s+(\S+)`)

// perplexityKL reads what llama-perplexity --kl-divergence printed.
func perplexityKL(path string) (kl float64, found bool) {
	log, _ := os.ReadFile(path) // a log that is not there has no figure
	match := meanKLD.FindSubmatch(log)
	if match == nil {
		return 0, false
	}
	kl, err := strconv.ParseFloat(string(match[1]), 64)
	return kl, err == nil
}

// site is one followed position.
type site struct {
	level, promptTokens, depth, sequence int
	token                                int32 // stock's
	kl, noise                            float64
	firstDifference                      bool
}

func (s site) context() int { return s.promptTokens + s.depth }

// vocabularySize is the same for both models, to within three special tokens.
const vocabularySize = 49152

// sitesOf has the words of the column "acts". The faults' own thresholds are in faults.cpp.
var sitesOf = map[string]func(site) bool{
	"all": func(site) bool { return true },
	// Where a race fell is not recorded, but an answer that is alone in its batch is stock's to the bit until then.
	"first difference":  func(s site) bool { return s.level == 1 && s.firstDifference },
	"decoded":           func(s site) bool { return s.depth > 0 },
	"decoded from 32":   func(s site) bool { return s.depth > 0 && s.context() >= 32 },
	"page starts":       func(s site) bool { return s.depth > 0 && s.context()%64 == 1 },
	"prompts over 32":   func(s site) bool { return s.promptTokens > 32 },
	"batched":           func(s site) bool { return s.depth > 0 && s.level > 1 },
	"depth from 40":     func(s site) bool { return s.depth >= 40 },
	"context from 66":   func(s site) bool { return s.context() >= 66 },
	"after 60 requests": func(s site) bool { return s.sequence > 60 },
	"last 1024 tokens":  func(s site) bool { return s.token >= vocabularySize-1024 },
	"tokens from 32768": func(s site) bool { return s.token >= 32768 },
}

// whereItActs is a change's mean KL over the followed positions that it touches, and stock's rounding noise there.
func whereItActs(measured *result.Result, stock *record.Capture, acts string) (kl, noise float64, _ error) {
	touches := sitesOf[acts]
	if touches == nil {
		return 0, 0, fmt.Errorf("changes.tsv says that it acts on %q, which is not known", acts)
	}
	sites, err := followedSites(measured, stock)
	sites = slices.DeleteFunc(sites, func(s site) bool { return !touches(s) })
	for _, s := range sites {
		kl, noise = kl+s.kl, noise+s.noise
	}
	return kl / float64(len(sites)), noise / float64(len(sites)), err
}

func followedSites(measured *result.Result, stock *record.Capture) (sites []site, _ error) {
	tokens := map[string][]int32{}
	script := record.PassKey{View: record.Timed, Phase: stock.Workload.Phases[0], Level: stock.Schedule.Levels[0],
		Run: 1}
	err := stock.EachResponse(stock.Pass(script), func(r *record.Response) error {
		tokens[r.Request] = r.IDs
		return nil
	})
	for _, cell := range measured.Cells {
		views := cell.Comparison.Evidence.Views
		// A run that stopped at a failure has only the free view.
		followed := max(slices.IndexFunc(views, func(v *result.View) bool { return v.Name == record.Followed }), 0)
		whole := views[followed].Whole()
		if whole == nil || whole.Noise == nil {
			return nil, errors.New("nothing was scored, or stock's noise is not known")
		}
		view, from, impurity := views[followed], len(sites), 0.0
		for _, trace := range view.Traces {
			first := slices.IndexFunc(trace.KL, func(kl float32) bool { return kl > 0 })
			for i, kl := range trace.KL {
				if impurity += float64(trace.Impurity[i]); !math.IsNaN(float64(kl)) {
					sites = append(sites, site{
						cell.Level, trace.PromptTokens, i, trace.Sequence, tokens[trace.Sent][i],
						float64(kl), float64(trace.Impurity[i]), i == first,
					})
				}
			}
		}
		for i := range sites[from:] {
			sites[from+i].noise *= *whole.Noise * float64(whole.ObservedKL.Positions) / impurity
		}
	}
	return sites, err
}
