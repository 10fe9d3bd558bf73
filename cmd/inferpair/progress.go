package main

import (
	"fmt"
	"io"
	"time"

	"github.com/mattn/go-runewidth"

	"github.com/inferpair/inferpair/capture"
	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/report"
)

const redrawEvery = 100 * time.Millisecond

// progress shows a capture's state: on a terminal as one line that changes, elsewhere as a line per pass.
type progress struct {
	w     io.Writer
	width int // 0 unless w is a terminal

	place string // says which case of a matrix the lines are about

	drawn    time.Time
	onScreen bool

	timedRequests, timedFailures int
}

func newProgress(w io.Writer) *progress {
	return &progress{w: w, width: terminalWidth(w)}
}

func (p *progress) update(state capture.Progress) {
	keepingTime.Store(state.OpenLoop && state.Pass.View == record.Timed && !state.Finished)
	if state.Finished && state.Pass.View == record.Timed {
		p.timedRequests, p.timedFailures = p.timedRequests+state.Requests, p.timedFailures+state.Failed
	}
	switch state.Label = p.place + state.Label; {
	case state.Warning != "":
		p.say("warning: " + p.place + state.Warning)
	case state.Numerics != "":
		p.say(p.place + state.Numerics)
	case state.Note != "":
		p.say("note: " + p.place + state.Note)
	case state.Activity != "":
		p.show(state.Label + ": " + state.Activity + timeLeft(state))
	case state.Finished, p.width > 0 && (state.Done == 0 || time.Since(p.drawn) >= redrawEvery):
		p.show(p.describe(state) + timeLeft(state))
	}
}

func (p *progress) describe(state capture.Progress) string {
	pass := state.Pass
	line := fmt.Sprintf("%s: concurrency %d, %s run %d", state.Label, pass.Level, pass.View, pass.Run)
	if pass.View == record.Behaviour {
		line = fmt.Sprintf("%s: behaviour, part %d", state.Label, pass.Run)
	} else if state.OpenLoop {
		line = fmt.Sprintf("%s: %s, %s run %d", state.Label, pass.Phase, pass.View, pass.Run)
	} else if pass.Phase != "default" && pass.Phase != "requests" {
		line += " of " + pass.Phase
	}
	line += fmt.Sprintf(", %d/%d requests", state.Done, state.Requests)
	if state.Failed > 0 {
		line += fmt.Sprintf(" (%d failed)", state.Failed)
	}
	if state.OutputTokens > 0 {
		line += fmt.Sprintf(", %.0f tokens/s", float64(state.OutputTokens)/state.Elapsed.Seconds())
	}
	return line
}

// timeLeft ends a line, if the time is known.
func timeLeft(state capture.Progress) string {
	if left := state.Left.Round(time.Second); left > 0 {
		return fmt.Sprintf(", about %s left", left)
	}
	return ""
}

func (p *progress) show(line string) {
	if p.width == 0 {
		p.say(line)
		return
	}
	fmt.Fprint(p.w, "\r\x1b[K", runewidth.Truncate(report.Plain(line), p.width-1, "…"))
	p.drawn, p.onScreen = time.Now(), true
}

// say prints a line that stays.
func (p *progress) say(line string) {
	p.clear()
	fmt.Fprintln(p.w, report.Plain(line))
}

func (p *progress) clear() {
	if p.onScreen {
		fmt.Fprint(p.w, "\r\x1b[K")
		p.onScreen = false
	}
}
