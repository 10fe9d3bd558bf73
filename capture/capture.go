package capture

import (
	"context"
	"errors"

	"github.com/inferpair/inferpair/capture/internal/wire"
	"github.com/inferpair/inferpair/capture/record"
)

// One captures a single server. One whose role is record.Reference only scores the tokens of the plan's baseline.
func One(ctx context.Context, plan Plan, target Target) error {
	return inTurns(ctx, plan, []Target{target}, nil)
}

// Pair captures two servers in ABBA order, never loading both at once, and records their roles. While the plan
// allows more runs, undecided is asked whether the captures so far call for them.
func Pair(ctx context.Context, plan Plan, stock, patched Target, undecided func() (bool, error)) error {
	stock.Role, patched.Role = record.Stock, record.Patched
	return inTurns(ctx, plan, []Target{stock, patched}, undecided)
}

// inTurns captures any number of servers, loading one at a time. The others follow the first one's tokens,
// unless the plan names a baseline. With a nil undecided, no runs are added.
func inTurns(ctx context.Context, plan Plan, targets []Target, undecided func() (bool, error)) error {
	drafted, err := draft(plan, targets)
	if err != nil {
		return err
	}
	if err := checkReference(ctx, plan); err != nil {
		return err
	}
	for {
		attempt := *drafted
		err := attempt.run(ctx, targets, undecided)
		// The workload is settled before the later managed servers are first started. If one of them turns out to
		// do less, the starts so far are taken again. A resumed capture and a baseline are bound to their workload.
		lesser, found := errors.AsType[*lesserServerError](err)
		if !found || !lesser.unforeseen || plan.Resume || plan.Baseline != "" {
			return err
		}
		if err := discardRuns(targets); err != nil {
			return err
		}
		drafted.seen[lesser.dir] = lesser.server
		drafted.report(Progress{Warning: lesser.lack + "; starting over with a workload that every server supports"})
	}
}

func discardRuns(targets []Target) error {
	for _, target := range targets {
		writer, err := record.NewWriter(target.Dir, true)
		if err != nil {
			return err
		}
		if err := errors.Join(writer.Discard(), writer.Close()); err != nil {
			return err
		}
	}
	return nil
}

// Probe finds out what a server is and supports. It starts nothing.
func Probe(ctx context.Context, plan Plan, target Target) (record.Server, error) {
	client, err := newClient(plan, target, secretsOf([]Target{target}, nil))
	if err != nil {
		return record.Server{}, err
	}
	server, err := client.Probe(ctx, plan.TopLogprobs)
	server.Model = shownModel(server.Model)
	return server, err
}

// Address is the host and port of a server's URL, in one spelling for this machine's loopback.
func Address(url string) (string, error) {
	client, err := wire.New(wire.Options{URL: url})
	if err != nil {
		return "", err
	}
	return canonicalAddress(client), nil
}
