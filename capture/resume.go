package capture

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/inferpair/inferpair/capture/internal/credential"
	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/capture/server"
)

// A capture that holds passes is continued only as the same experiment. This file finds what has changed, in three
// steps, each as early as it can be known: the settings, the workload, and what a server says of itself.

// ResumedNote marks a capture whose server starts were not all planned ones.
const ResumedNote = "the capture was resumed, so its runs were not all taken in one sitting"

// changes are the ways in which a plan differs from a stored capture, as phrases for the user.
type changes []string

func (c *changes) add(changed bool, format string, args ...any) {
	if changed {
		*c = append(*c, fmt.Sprintf(format, args...))
	}
}

func (c *changes) compare(what string, was, now any) {
	c.add(fmt.Sprint(was) != fmt.Sprint(now), "%s was %v and is now %v", what, was, now)
}

// compareText ignores the credentials in two texts. The stored one is redacted again by show, since the release
// that stored it may have recognised fewer.
func (c *changes) compareText(what, was, now string, show func(string) string) {
	now = show(now)
	same := credential.Matches(was, now) || credential.Matches(show(was), now)
	var screen credential.Screen // in a matrix, the message goes into the report
	public := screen.Command
	if strings.HasPrefix(now+was, "{") {
		public = screen.JSON
	}
	c.add(!same, "%s was %q and is now %q", what, public(show(was)), public(now))
}

func (c *changes) compareSources(was, now *record.Source) {
	was, now = cmp.Or(was, &record.Source{Commit: "not known"}), cmp.Or(now, &record.Source{Commit: "not known"})
	c.add(was.Digest != now.Digest, "its sources have changed: they were %s, and are %s", was, now)
	c.add(was.Build != now.Build, "--build has changed")
}

// Refuse is an error that names the changes to one part of the side's capture, or nil if there are none.
func (s *Side) Refuse(part string, changed []string) error {
	if len(changed) == 0 {
		return nil
	}
	return fmt.Errorf("cannot continue %s, because its %s is another:\n%s\nresume it with the same flags and server, "+
		"or choose another --out", s.server.Target.Dir, part, strings.Join(changed, "\n"))
}

// checkSettings compares all that needs no server.
func (s *Side) checkSettings() error {
	if s.IsStock() && s.session.baseline != nil {
		return s.Refuse("server", s.keptChanges())
	}
	if err := s.Refuse("server", s.targetChanges()); err != nil {
		return err
	}
	return s.Refuse("schedule", s.scheduleChanges())
}

// warnOfUnchecked names the settings that may have changed unseen, because a capture does not store them.
func (s *Side) warnOfUnchecked() {
	was, target := s.writer.Server, s.server.Target
	var unchecked changes
	unchecked.add(strings.Contains(was.Command+was.StopCommand, credential.Mark), "a credential in its command")
	unchecked.add(strings.Contains(was.ExtraBody, credential.Mark), "a credential in --extra-body")
	unchecked.add(len(target.Headers) > 0, "--header")
	unchecked.add(strings.Contains(target.URL, "?"), "the URL's query")
	if len(unchecked) > 0 && !s.Kept() {
		s.session.warn("%s does not store %s, so a change there is not noticed; if that makes it "+
			"another server, choose another --out", target.Dir, strings.Join(unchecked, " or "))
	}
}

func (s *Side) targetChanges() (changed changes) {
	stored, was, target := s.writer, s.writer.Server, s.server.Target
	flag := "--"
	if len(s.session.Sides) > 1 && target.Role != "" {
		flag += string(target.Role) + "-"
	}
	changed.add(!sameAddress(was.URL, s.server.URL()) && !target.ChoosesPort(),
		"the URL was %s and is now %s", was.URL, s.server.URL())
	changed.compareText("the command ("+flag+"cmd)", was.Command, target.Command, s.server.ShownCommand)
	changed.compareText("--stop-cmd", was.StopCommand, target.StopCommand, s.server.ShownCommand)
	changed.compareText("--extra-body", was.ExtraBody, string(target.ExtraBody), s.server.ShownJSON)
	changed.compare(flag+"label", stored.Label, target.Label)
	changed.compareSources(was.Source, target.Source)
	changed.add(stored.Hardware.Remote != s.server.Remote(), "--location differs")
	// What is not stated now is found by probing, and checkServer compares that.
	if target.Model != "" {
		changed.compareText("--model", was.Model, target.Model, server.ShownModel)
	}
	if target.Dialect != "" {
		changed.compare("--dialect", was.Dialect, target.Dialect)
	}
	if target.Role != "" && stored.Role != "" {
		changed.compare("--side", stored.Role, target.Role)
	}
	return changed
}

// keptChanges is targetChanges for a stock whose stored answers are used. It may be reached in another way by now.
func (s *Side) keptChanges() (changed changes) {
	was, target := s.writer.Server, s.server.Target
	if s.absent {
		return nil
	} else if was.Command != "" && target.Managed() {
		anyPort := func(command, url string) string {
			return strings.ReplaceAll(command, server.Port(url), server.PortMark)
		}
		changed.compareText("the command (--stock-cmd)", anyPort(was.Command, was.URL),
			anyPort(target.Command, target.URL), s.server.ShownCommand)
		if was.Source != nil && target.Source != nil {
			changed.compareSources(was.Source, target.Source)
		}
	}
	// A baseline was chosen by name. But --again stands for stock as it is now, which may not even be started.
	if s.session.Plan.Again && target.Managed() && !s.checked && (s.writer.TakenHere() || target.Source != nil) {
		for _, path := range server.ChangedFiles(&s.writer.Manifest) {
			changed.add(true, "%s has changed", path)
		}
	}
	changed.compareText("--extra-body", was.ExtraBody, string(target.ExtraBody), s.server.ShownJSON)
	return changed
}

func sameAddress(a, b string) bool {
	first, err := server.Address(a)
	second, _ := server.Address(b)
	return a == b || err == nil && first == second
}

func (s *Side) scheduleChanges() (changed changes) {
	was, now, plan := s.writer.Schedule, s.schedule(), s.session.Plan
	changed.compare("--concurrency", was.Levels, now.Levels)
	changed.compare("--warmup", was.Warmup, now.Warmup)
	changed.compare("--wave", was.Wave, now.Wave)
	changed.compare("--quick", was.Quick, now.Quick)
	changed.compare("--timing-logprobs", was.TimingLogprobs, now.TimingLogprobs)
	changed.compare("--sample-interval in seconds", was.SampleIntervalS, now.SampleIntervalS)
	changed.add(was.IgnoreSpeed != now.IgnoreSpeed, "the reason to ignore its speed differs")
	// A view that is turned on is no conflict: its passes are missing, and are taken like any others.
	changed.add(!plan.Follow && slices.Contains(was.Forced, record.Followed), "--follow was on and is now off")
	changed.add(!plan.PromptScoring && slices.Contains(was.Forced, record.Scored),
		"--prompt-scoring was on and is now off")
	changed.add(was.Baseline != now.Baseline, "it followed another stock capture or --baseline")
	changed.add(was.Pairing != now.Pairing, "it took turns with other captures than it would now")
	return changed
}

// checkWorkload compares a workload with the stored one. It goes by the requests and not by the fingerprint,
// which a new credential changes.
func (s *Side) checkWorkload(now settled) error {
	stored, err := s.writer.ReadRequests()
	if err != nil {
		return err
	}
	var changed changes
	was, asked := s.writer.Workload, s.writer.Workload.TopLogprobs
	for _, note := range s.writer.Notes {
		var number int
		if _, err := fmt.Sscanf(note, fewerAlternatives, &number, new(int)); err == nil {
			asked = number
		}
	}
	changed.compare("--seed", was.Seed, now.workload.Seed)
	changed.compare("--top-logprobs (0 for --text-only)", asked, s.session.Plan.TopLogprobs)
	changed.compare("--api", was.API, now.workload.API)
	changed.compare("the list of phases", was.Phases, now.workload.Phases)
	changed.compare("the number of requests", len(stored), len(now.requests))
	// A change above often causes those below, and listing both would hide the cause.
	if len(changed) == 0 {
		changed.compare("the number of alternatives that the servers give", was.TopLogprobs, now.workload.TopLogprobs)
		changed.compare("generating a fixed length", was.FixedLength, now.workload.FixedLength)
		for _, traffic := range was.Traffic() {
			wanted := cmp.Or(now.workload.Supplement(traffic.Phase), &record.Supplement{})
			changed.compare("--burstiness of "+traffic.Phase, traffic.Burstiness, wanted.Burstiness)
			changed.compare("--patience in seconds of "+traffic.Phase, traffic.PatienceS, wanted.PatienceS)
		}
	}
	for i := 0; i < len(stored) && len(changed) == 0; i++ {
		request := now.requests[i]
		if len(request.PromptIDs) == len(stored[i].PromptIDs) && slices.Contains(request.PromptIDs, unknownID) {
			request.PromptIDs = stored[i].PromptIDs
		}
		changed.compare(fmt.Sprintf("--max-tokens of request %q", request.ID), stored[i].MaxTokens, request.MaxTokens)
		if was, now := stored[i].AtS, request.AtS; was != now {
			changed.compare(fmt.Sprintf("the second at which request %q is due", request.ID), was, now)
		}
		changed.add(len(changed) == 0 && !sameRequest(stored[i], request), "request %q differs", stored[i].ID)
	}
	changed.add(len(changed) > 0 && !s.writer.HasParts && s.session.Plan.Source.File != "",
		"(the release that began it dropped a file's stop strings, answers and later turns; "+
			"capture --baseline sends its requests as they were)")
	return s.Refuse("workload", changed)
}

const unknownID = -1

// withoutServer stands in for the tokenizer of a server that is down. Generated prompts come out at their true
// lengths, which together with the seed tell whether they are the stored ones.
func withoutServer(text string) ([]int32, error) {
	return slices.Repeat([]int32{unknownID}, len(text)), nil
}

// checkServer compares a server that is up with the one that gave the stored passes.
func (s *Side) checkServer() error {
	var changed changes
	was, now := s.writer.Server, s.server.Info
	changed.compare("the dialect", was.Dialect, now.Dialect)
	changed.compare("the version", was.Version, now.Version)
	changed.compareText("the model", was.Model, now.Model, server.ShownModel)
	changed.add(was.ModelDigest.Differs(now.ModelDigest), "the model's files have changed")
	rebuilt := was.ProgramDigest.Changes(now.ProgramDigest)
	changed.add(len(rebuilt) > 0, "the program has changed, in %s", strings.Join(rebuilt, ", "))
	// Only a stored capture is held to this, since a server may write to such a file between its starts.
	otherFiles := record.KnownToDiffer(s.writer.Identity.NamedFiles, s.identity.NamedFiles)
	changed.add(otherFiles && !s.checked && len(changed) == 0, "a file that its command names has changed")
	// A managed server's settings follow from its command, and some are fitted anew at each start.
	if !s.Managed() {
		if was.FoundCommand != "" && now.FoundCommand != "" && sameAddress(was.URL, now.URL) {
			changed.compareText("its command", was.FoundCommand, now.FoundCommand, s.server.ShownCommand)
		}
		for name, value := range was.Settings {
			changed.compare(name, value, now.Settings[name])
		}
	}
	slices.Sort(changed)
	return s.Refuse("server", changed)
}
