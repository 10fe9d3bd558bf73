package locate

import (
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/capture/workload"
)

// answers is what one server has said, by prompt. Apart from rounding, what a sound server says does not depend on
// the concurrency, the cache or the other requests, and a short answer is the start of a long one. So stock's
// answers in the failed run serve for most trials, and stock need not be up.
type answers struct {
	manifest record.Manifest // of one of the server's captures
	words    map[int32]string
	byPrompt map[string][]answer
}

// answer is what the server said to one request.
type answer struct {
	maxTokens int
	passes    map[viewRun]*record.Response
}

// viewRun names a pass, whatever its phase and level. The view that generates freely is always record.Timed.
type viewRun struct {
	view record.View
	run  int
}

var firstRun = viewRun{record.Timed, 1}

func newAnswers(manifest record.Manifest) *answers {
	return &answers{manifest: manifest, words: map[int32]string{}, byPrompt: map[string][]answer{}}
}

// learn adds a capture's first runs at the cell's level. A cell without a phase stands for every phase.
func (a *answers) learn(capture *record.Capture, cell record.PassKey, runs int) error {
	requests, err := capture.ReadRequests()
	if err != nil {
		return err
	}
	words, err := capture.ReadVocabulary()
	if err != nil {
		return err
	}
	maps.Copy(a.words, words)
	said := map[string]map[viewRun]*record.Response{}
	read := func(pass *record.Pass, as viewRun) error {
		if pass == nil {
			return nil
		}
		return capture.EachResponse(pass, func(response *record.Response) error {
			if response.Error.Shed() {
				return nil // it was never answered
			}
			if said[response.Request] == nil {
				said[response.Request] = map[viewRun]*record.Response{}
			}
			// The times were taken under another load than a trial's, so they are dropped.
			response.ArrivalsUS, response.EventTokens, response.LateS = nil, nil, nil
			said[response.Request][as] = response
			return nil
		})
	}
	for i, pass := range capture.Passes {
		switch {
		case cell.Phase != "" && pass.Phase != cell.Phase, pass.Run > max(runs, steadyRuns):
		case pass.View == record.Probe && pass.Run == 2:
			// The probe scores the first free answers again, or longer ones of its own where those were too short.
			for _, view := range []record.View{capture.ScriptView(), record.Probe} {
				scored := capture.Pass(record.PassKey{View: view, Phase: pass.Phase, Level: pass.Level, Run: 1})
				if err := read(scored, viewRun{record.Probe, 1}); err != nil {
					return err
				}
			}
			err = read(&capture.Passes[i], viewRun{pass.View, pass.Run})
		case pass.Level != cell.Level:
		case pass.View == capture.Schedule.FreeView():
			err = read(&capture.Passes[i], viewRun{record.Timed, pass.Run})
		case pass.View == record.Scripted, pass.View == record.Scored:
			err = read(&capture.Passes[i], viewRun{pass.View, pass.Run})
		}
		if err != nil {
			return err
		}
	}
	for _, request := range requests {
		if passes, key := said[request.ID], workload.Question(request); passes[firstRun] != nil {
			a.byPrompt[key] = append(a.byPrompt[key], answer{request.MaxTokens, passes})
		}
	}
	return nil
}

// to is what the server would say to a request, pass by pass. It is nil if that is not known.
func (a *answers) to(request record.Request) map[viewRun]*record.Response {
	known := a.byPrompt[workload.Question(request)]
	if same := slices.IndexFunc(known, func(k answer) bool { return k.maxTokens == request.MaxTokens }); same >= 0 {
		return known[same].passes
	}
	for _, longer := range known {
		if longer.maxTokens < request.MaxTokens {
			continue
		}
		passes := map[viewRun]*record.Response{}
		for key, response := range longer.passes {
			if key.view != record.Probe { // the probe is of its own length, whatever the request's
				response = a.shortened(response, request.MaxTokens, key.view == record.Timed)
			}
			if response != nil {
				passes[key] = response
			}
		}
		if passes[firstRun] != nil {
			return passes
		}
	}
	return nil
}

// lacking keeps the requests whose answers are not known.
func (a *answers) lacking(requests []record.Request) []record.Request {
	return slices.DeleteFunc(slices.Clone(requests), func(r record.Request) bool { return a.to(r) != nil })
}

// covered keeps the requests whose answers are known. A few may be missing, since not every answer can be shortened,
// but it is nil if over a quarter are.
func (a *answers) covered(requests []record.Request) []record.Request {
	known := slices.DeleteFunc(slices.Clone(requests), func(r record.Request) bool { return a.to(r) == nil })
	if len(known) == 0 || 4*len(known) < 3*len(requests) {
		return nil
	}
	return known
}

// shortened is a response as if so many tokens had been asked for. It is nil if that cannot be told, as where the
// tokens do not spell the text.
func (a *answers) shortened(whole *record.Response, tokens int, withText bool) *record.Response {
	switch {
	case whole.Error != nil:
		return nil
	case whole.OutputTokens != nil && *whole.OutputTokens < tokens:
		return whole
	case whole.Aligned < tokens, withText && whole.Parts != nil:
		return nil
	}
	short, alternatives := *whole, 0
	var text strings.Builder
	for i, id := range whole.IDs[:tokens] {
		alternatives += int(whole.TopCounts[i])
		if text.WriteString(a.words[id]); withText && a.words[id] == "" {
			return nil
		}
	}
	if withText && (!utf8.ValidString(text.String()) || !strings.HasPrefix(whole.Text, text.String())) {
		return nil
	}
	short.Tokens = record.Tokens{
		IDs: whole.IDs[:tokens], Logprobs: whole.Logprobs[:tokens], TopCounts: whole.TopCounts[:tokens],
		TopIDs: whole.TopIDs[:alternatives], TopLogprobs: whole.TopLogprobs[:alternatives],
	}
	short.Aligned, short.Merged, short.Decoded, short.Draft = tokens, false, nil, nil
	if whole.OutputTokens != nil {
		short.Text, short.OutputTokens, short.Finish = text.String(), &tokens, "length"
	}
	return &short
}
