package capture

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/inferpair/inferpair/capture/record"
)

// Keeper keeps one of several servers up from one capture to the next, for a caller that chooses each workload by
// the answers to the last. It never has two of them up at once.
type Keeper struct {
	targets []Target
	session *session // its sides hold only the clients, which know each server's credentials

	up   *side // nil while none is
	used bool  // a capture has been taken in this start
}

// NewKeeper starts nothing. The targets must differ in their Role, and a managed one's log is kept under its Dir.
// Of the plan, only the timeouts, TopLogprobs and Progress are used.
func NewKeeper(plan Plan, targets ...Target) (*Keeper, error) {
	k := &Keeper{targets: targets, session: &session{plan: plan, secrets: secretsOf(targets, nil), clock: newClock()}}
	for _, target := range targets {
		client, err := newClient(plan, target, k.session.secrets)
		if err != nil {
			return nil, fmt.Errorf("the %s server: %w", target.Label, err)
		}
		k.session.sides = append(k.session.sides, &side{client: client})
	}
	return k, nil
}

// Start stops the server that is up, and starts the one with that role afresh. One without a command is only probed.
// The caller must call Stop, even after an error.
func (k *Keeper) Start(ctx context.Context, role record.Role) error {
	at := slices.IndexFunc(k.targets, func(target Target) bool { return target.Role == role })
	if at < 0 {
		return fmt.Errorf("no server has the role %q", role)
	}
	if err := k.Stop(ctx); err != nil {
		return err
	}
	next, err := newSide(k.session, k.targets[at])
	if err != nil {
		return err
	}
	if next.writer, err = record.NewWriter(next.target.Dir, false); err != nil {
		return err
	}
	k.up = next
	if err := k.up.openMonitor(ctx); err != nil {
		return err
	}
	if k.up.managed() {
		return k.up.start(ctx)
	}
	return k.up.probe(ctx)
}

// Capture captures the server that is up into dir, as One does a server that is already running.
// After a CrashError the server must be started again, and dir holds no capture if it died before the first pass.
func (k *Keeper) Capture(ctx context.Context, plan Plan, dir string) error {
	if k.up == nil || k.up.server == nil {
		return errors.New("no server is up; call Start first")
	}
	running := k.up.target
	running.Dir, running.Command, running.StopCommand = dir, "", ""
	running.LogMustMatch, running.LogMustNotMatch = nil, nil
	// The command line and a server's errors may hold the credentials of any of the targets.
	plan.Invocation = (&session{plan: plan, sides: k.session.sides}).shownInvocation()
	drafted, err := draft(plan, []Target{running})
	if err != nil {
		return err
	}
	drafted.secrets = slices.Concat(drafted.secrets, k.session.secrets)
	drafted.brief = true
	err = drafted.run(ctx, []Target{running}, nil)
	k.used = k.used || err == nil
	if ctx.Err() != nil || k.up.process == nil {
		return err
	}
	account := k.up.process.death(0)
	if account == "" && err != nil {
		account = k.up.outage(ctx)
	}
	if account == "" || ctx.Err() != nil {
		return err
	}
	return recordDeath(running, account)
}

// recordDeath adds to a capture how the server's process ended, which the capture itself could not see.
func recordDeath(target Target, account string) error {
	writer, err := record.NewWriter(target.Dir, true)
	if err != nil {
		return err
	}
	defer writer.Close()
	if last := len(writer.Starts) - 1; last >= 0 {
		writer.Starts[last].Crash, writer.Complete = account, false
		if err := writer.Save(); err != nil {
			return storageError(err)
		}
	}
	return &CrashError{Dir: target.Dir, Label: target.Label, Account: account}
}

// Spell is the text of some tokens, according to the server that is up. It is empty if that does not tell.
func (k *Keeper) Spell(ctx context.Context, ids []int32) string {
	if k.up == nil || k.up.server == nil {
		return ""
	}
	return k.up.client.Scrub(k.up.client.Spell(ctx, ids))
}

// Stop ends the server that is up, if any, waits until its VRAM is free, and checks its log against its target.
func (k *Keeper) Stop(ctx context.Context) error {
	up, used := k.up, k.used
	if k.up, k.used = nil, false; up == nil {
		return nil
	}
	if err := errors.Join(up.stop(ctx, true), up.close()); err != nil || !used || !up.managed() {
		return err
	}
	_, err := up.checkLog(up.began.Log)
	return err
}
