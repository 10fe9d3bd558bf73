package locate

import (
	"cmp"
	"crypto/rand"
	"slices"

	"github.com/inferpair/inferpair/capture"
	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/capture/workload"
)

const casePhase = "requests"

// collate writes the capture that a server would give for a case, from its known answers. The gate can then judge
// it, and the other server can replay it as a baseline. A run that the server did not take repeats its first.
func (s *searcher) collate(known *answers, c trialCase, runs int) (*record.Capture, error) {
	writer, err := record.NewWriter(s.newFolder(), false)
	if err != nil {
		return nil, err
	}
	defer writer.Close()
	requests, stored, source := standAlone(c.requests), s.Stock.Workload, known.manifest
	for i := range requests {
		requests[i].Phase = casePhase
	}
	requests = capture.WithFillers(requests, []string{casePhase}, c.level)
	var said []map[viewRun]*record.Response
	for _, request := range requests {
		said = append(said, known.to(request))
	}
	writer.Manifest = record.Manifest{
		ID: rand.Text(), Label: source.Label, Server: source.Server, Hardware: source.Hardware,
		HasParts: source.HasParts, Starts: []record.Start{{}}, Complete: true,
		Workload: record.Workload{
			API: stored.API, TopLogprobs: stored.TopLogprobs, Seed: stored.Seed, FixedLength: stored.FixedLength,
			Phases: []string{casePhase},
		},
		Schedule: record.Schedule{
			Levels: []int{c.level}, Runs: runs, Looks: 1, Wave: s.Stock.Schedule.Wave, TimingLogprobs: true,
			IgnoreSpeed: speedIgnored,
		},
	}
	writer.Workload.Fingerprint = workload.Fingerprint(requests, writer.Workload)
	if err := writer.WriteWorkload(requests, slices.Values([]record.Body{})); err != nil {
		return nil, err
	}
	var passes []viewRun
	for run := 1; run <= runs; run++ {
		passes = append(passes, viewRun{record.Timed, run})
	}
	for _, pass := range []viewRun{
		{record.Scripted, 1}, {record.Scored, 1}, {record.Scored, 2}, {record.Probe, 1}, {record.Probe, 2},
	} {
		if slices.ContainsFunc(said, func(s map[viewRun]*record.Response) bool { return s[pass] != nil }) {
			passes = append(passes, pass)
		}
	}
	if slices.Contains(passes, viewRun{record.Scored, 1}) {
		writer.Schedule.Forced = []record.View{record.Scored}
	}
	for _, pass := range passes {
		key := record.PassKey{View: pass.view, Phase: casePhase, Level: c.level, Run: pass.run}
		var responses []record.Response
		for i, request := range requests {
			response := said[i][pass]
			if pass.view == record.Timed {
				response = cmp.Or(response, said[i][firstRun])
			}
			if response != nil {
				moved := *response
				moved.Request, moved.PassKey, moved.Start = request.ID, key, 0
				responses = append(responses, moved)
			}
		}
		if err := writePass(writer, key, responses, known.words); err != nil {
			return nil, err
		}
	}
	return &writer.Capture, nil
}

func writePass(writer *record.Writer, key record.PassKey, responses []record.Response, words map[int32]string) error {
	files, err := writer.BeginPass(key)
	if err != nil {
		return err
	}
	defer files.Close()
	used := map[int32][]byte{}
	for i := range responses {
		if err := files.AddResponse(&responses[i]); err != nil {
			return err
		}
		for _, id := range slices.Concat(responses[i].IDs, responses[i].TopIDs) {
			if word, spelt := words[id]; spelt {
				used[id] = []byte(word)
			}
		}
	}
	return files.Finish(record.Pass{PassKey: key, WallS: 1}, used) // nothing is timed, but a pass must have lasted
}
