package job

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/inferpair/inferpair/capture"
	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/capture/server"
	"github.com/inferpair/inferpair/compare/internal/prose"
	"github.com/inferpair/inferpair/compare/internal/source"
	"github.com/inferpair/inferpair/compare/internal/threshold"
)

func (j Job) checkServers() error {
	if j.Patched.Source != nil && (!j.Stock.Managed() || !j.Patched.Managed()) {
		return errors.New("--git needs --cmd, which starts each side's server in its tree")
	} else if j.Patched.URL == "" || j.Stock.URL == "" && (j.Plan.Baseline == "" || j.Stock.Managed()) {
		return errors.New("give both servers' URLs, with --stock and --patched, or give a --cmd with {port} in it; " +
			"see `inferpair run --help`")
	}
	stock, stockErr := identity(j.Stock)
	patched, patchedErr := identity(j.Patched)
	switch {
	case stockErr != nil && j.Stock.URL != "":
		return fmt.Errorf("--stock: %w", stockErr)
	case patchedErr != nil:
		return fmt.Errorf("--patched: %w", patchedErr)
	case j.Options.SelfCheck || !sameServer(stock, patched):
	case patched.Source != nil:
		return fmt.Errorf("the patched side has the very files of %s, so there is no patch to test; "+
			"give --git an earlier commit, or add --self-check", j.Stock.Source)
	default:
		return errors.New("both sides are the same server, so a patch that never loaded would look perfect; " +
			"give another URL, command or variable, or add --self-check to compare a server with itself")
	}
	return j.checkReference()
}

func (j Job) checkReference() error {
	if j.Reference.URL == "" && j.Reference.Command != "" {
		return errors.New("--reference-cmd needs --reference, the URL at which that server answers")
	} else if j.Reference.URL == "" {
		return nil
	}
	reference, err := identity(j.Reference)
	if err != nil {
		return fmt.Errorf("--reference: %w", err)
	}
	for _, side := range []server.Target{j.Stock, j.Patched} {
		if other, _ := identity(side); sameServer(reference, other) {
			return fmt.Errorf("the reference is the %s server itself; give a more precise one, "+
				"such as the same model in F32", side.Label)
		}
	}
	return nil
}

func sameServer(a, b server.Target) bool {
	if a.Model == "" || b.Model == "" {
		a.Model, b.Model = "", "" // the model that is found may be the one that is named
	}
	return reflect.DeepEqual(a, b)
}

// identity is the part of a target that decides what answers it.
func identity(target server.Target) (server.Target, error) {
	address, err := server.Address(target.URL)
	if target.ChoosesPort() {
		address = strings.Replace(address, ":"+server.Port(target.URL), "", 1)
	}
	if target.Source != nil {
		target.Source = &record.Source{Digest: target.Source.Digest}
	}
	return server.Target{
		Source: target.Source, URL: address, Command: target.Command, Model: target.Model,
		Headers: target.Headers, ExtraBody: target.ExtraBody,
	}, err
}

// reachReference finds a reference that cannot be used before any time is spent on the other sides.
func (j Job) reachReference(ctx context.Context) error {
	switch {
	case j.Reference.URL == "":
		return nil
	case j.Plan.TopLogprobs == 0 || !j.Plan.Follow:
		return errors.New("--reference compares the logprobs of followed tokens, so it cannot go with --text-only " +
			"or --follow=false")
	case j.Reference.Managed():
		return nil
	}
	if _, err := server.Probe(ctx, j.Reference, j.Plan.ServerOptions()); err != nil {
		return fmt.Errorf("the reference server: %w", err)
	}
	return nil
}

// review says what the verdict would otherwise say only after the whole capture.
func (j Job) review(draft *capture.Draft) error {
	hasTasks := slices.ContainsFunc(draft.Requests, func(request record.Request) bool { return request.Task != nil })
	if err := cmp.Or(j.Policy.CheckLevels(draft.Plan.Levels), j.Policy.CheckTraffic(j.Plan.Traffic.Phases()),
		j.Policy.CheckTasks(hasTasks)); err != nil {
		return err
	}
	// Too little evidence is no error, because results that are identical pass on any amount.
	j.Plan = draft.Plan // which a baseline may have changed
	if lack := j.lackOfEvidence(draft.Requests); lack != "" {
		draft.Plan.Progress(capture.Progress{Warning: "unless its results are identical to stock's, " +
			"the patch cannot pass: " + lack})
	}
	return nil
}

// lackOfEvidence names the first thing of which a workload has less than a pass needs, or is empty.
func (j Job) lackOfEvidence(requests []record.Request) string {
	if j.Plan.TopLogprobs == 0 {
		return ""
	}
	if j.Plan.TopLogprobs < threshold.Alternatives {
		return fmt.Sprintf("--top-logprobs is %d, and %d are needed", j.Plan.TopLogprobs, threshold.Alternatives)
	}
	var phases []string
	longest := map[string]map[int]int{} // by phase and prompt, the most tokens asked for
	fixed := func(request record.Request) bool { return !request.MayEnd }
	someFixed := map[string]bool{}
	for _, request := range source.NewRequests(requests).All {
		someFixed[request.Phase] = someFixed[request.Phase] || fixed(request.Request)
		if !slices.Contains(phases, request.Phase) {
			phases, longest[request.Phase] = append(phases, request.Phase), map[int]int{}
		}
		longest[request.Phase][request.PromptIndex] = max(longest[request.Phase][request.PromptIndex],
			request.MaxTokens)
	}
	for _, phase := range phases {
		if !someFixed[phase] && slices.ContainsFunc(requests, fixed) {
			continue // another phase gives the evidence
		}
		where, tokens := "the workload", 0
		if len(phases) > 1 {
			where = fmt.Sprintf("phase %q", phase)
		}
		for _, most := range longest[phase] {
			tokens += most
		}
		switch prompts := len(longest[phase]); {
		case prompts < threshold.Prompts:
			return fmt.Sprintf("%s has only %s, and %d are needed; add prompts",
				where, prose.Plural(prompts, "distinct prompt"), threshold.Prompts)
		case tokens < threshold.UncertainPositions:
			return fmt.Sprintf("%s asks for only %d tokens in all, and %d uncertain ones are needed; "+
				"raise --max-tokens",
				where, tokens, threshold.UncertainPositions)
		}
	}
	return ""
}
