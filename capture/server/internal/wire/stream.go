package wire

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptrace"
	"strings"
	"time"

	"github.com/inferpair/inferpair/capture/record"
)

// Stream sends a call once and reads its answer. Sent is when its first byte was written.
// If keepGoing is not nil it is called after each event with a token; false ends the request without an error.
// If ctx is cancelled the result is to be discarded.
func (c *Client) Stream(
	ctx context.Context, call Call, keepGoing func(*record.Response) bool,
) (r record.Response, sent time.Time) {
	body, err := c.bodyFields(call)
	if err != nil {
		return record.Response{Error: c.failure(record.FailureClient, "%v", err)}, time.Now()
	}
	encoded := body.encode()
	answer, route := c.newAssembler(call, body.maxTokens()), c.Route(call)
	if own := c.nativeFor(call); own != nil {
		answer.repeats = own.repeats
	} else {
		answer.whole = c.AnswersWhole(call)
	}

	ctx, cancel := withTimeout(ctx, c.options.Timeout)
	defer cancel()
	if call.Patience > 0 && !answer.whole {
		var stopWaiting func()
		ctx, keepGoing, stopWaiting = untilFirstToken(ctx, call, keepGoing)
		defer stopWaiting()
	}
	watch := &stopwatch{began: time.Now(), due: call.Due}
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		GotConn: func(info httptrace.GotConnInfo) { watch.connected(info.Conn) },
	})
	response, failure := c.send(ctx, route, encoded)
	if failure == nil {
		defer response.Body.Close()
		var stream io.Reader
		if answer.whole {
			failure = answer.readWhole(ctx, response.Body, len(call.Request.Stop) > 0)
		} else if stream, failure = c.openStream(call.API, response); failure == nil {
			failure = answer.read(ctx, stream, watch.arrival, keepGoing)
		}
	}
	elapsed := watch.arrival()
	if failure != nil {
		elapsed = time.Since(watch.sent())
	}
	if !call.Due.IsZero() {
		answer.LateS, failure = new(max(watch.sent().Sub(call.Due), 0).Seconds()), c.orGivenUp(ctx, failure)
	}
	answer.E2ES, answer.Text, answer.Error = elapsed.Seconds(), string(answer.text), failure
	answer.Parts = answer.parts.finish(&answer.Response, answer.hiddenEnd())
	return answer.Response, watch.sent()
}

func (c *Client) newAssembler(call Call, maxTokens int) *assembler {
	return &assembler{
		client: c, api: call.API, top: call.TopLogprobs, maxTokens: max(call.Request.MaxTokens, maxTokens),
		promptIDs: len(call.Request.PromptIDs), usage: absent, choices: call.Choices, choice: call.Choice,
	}
}

// openStream refuses a page, or a whole answer where a stream was asked for.
func (c *Client) openStream(api record.API, response *http.Response) (io.Reader, *record.Failure) {
	kind := strings.ToLower(response.Header.Get("Content-Type"))
	if !strings.HasPrefix(kind, "text/html") && !strings.HasPrefix(kind, "application/json") {
		return response.Body, nil
	}
	buffered := bufio.NewReader(response.Body)
	if start, _ := buffered.Peek(len("data:")); string(start) == "data:" {
		return buffered, nil // it is a stream, which a web framework has given its default type
	}
	body, _ := io.ReadAll(io.LimitReader(buffered, maxErrorBytes)) // it is a failure whether or not it can be read
	return nil, c.wholeAnswer(api, body)
}

func (c *Client) wholeAnswer(api record.API, body []byte) *record.Failure {
	var whole event
	switch err := whole.parse(body); {
	case whole.failed:
		return c.serverFailure(body)
	case err == nil && len(whole.finish) > 0:
		return c.failure(record.FailureProtocol, "%s answered all at once instead of streaming, "+
			"so its tokens cannot be timed; turn off buffering in any proxy on the way", c.URL())
	}
	return c.strangeAnswer(routeOf(api), body)
}

// read consumes a stream. Arrival gives the time at which the latest bytes came.
func (a *assembler) read(
	ctx context.Context, stream io.Reader, arrival func() time.Duration, keepGoing func(*record.Response) bool,
) *record.Failure {
	c := a.client
	events := eventReader{source: stream, budget: a.byteBudget()}
	if a.repeats {
		events.budget += int64(a.maxTokens) * int64(a.maxTokens) * int64(a.top+1) * scoreBytes / 2
	}
	var e event
	for begun := false; ; begun = true {
		data, readErr := events.next()
		if string(data) == "[DONE]" {
			return a.end()
		}
		if len(data) > 0 {
			arrivals := len(a.ArrivalsUS)
			parseErr := e.parse(data)
			switch {
			case e.failed || events.isError:
				return c.serverFailure(data)
			case parseErr != nil && readErr != nil:
				return a.readFailure(ctx, cmp.Or(ignoreEOF(readErr), errors.New("it ended inside an event")))
			case parseErr != nil:
				return c.failure(record.FailureProtocol, "the server sent an event that is not a valid chunk (%v): %s",
					parseErr, c.quote(string(data)))
			case e.several || e.choice > 0 && a.choices <= 1:
				return c.failure(record.FailureProtocol, "the server sent several choices; leave n out of the request")
			case a.choices > 1:
				e.keepOnly(a.choice)
			}
			if failure := a.add(&e, arrival()); failure != nil {
				return failure
			}
			if keepGoing != nil && len(a.ArrivalsUS) > arrivals && !keepGoing(&a.Response) {
				return nil
			}
		}
		switch {
		case readErr == nil:
		case ignoreEOF(readErr) != nil:
			return a.readFailure(ctx, readErr)
		case events.stray != nil && !begun && len(data) == 0:
			return c.strangeAnswer(routeOf(a.api), events.stray)
		case events.stray != nil && a.Finish == "":
			return c.serverFailure(events.stray)
		default:
			return a.end()
		}
	}
}

func (a *assembler) byteBudget() int64 {
	return 2*maxEventBytes + int64(a.maxTokens)*int64(a.top+4)*maxTokenBytes
}

func ignoreEOF(err error) error {
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

func (a *assembler) readFailure(ctx context.Context, err error) *record.Failure {
	if limit, ok := errors.AsType[limitError](err); ok {
		return a.client.failure(record.FailureProtocol, "%v", limit)
	}
	return a.client.transportFailure(ctx, record.FailureCut, err)
}

func (a *assembler) end() *record.Failure {
	if a.choice > 0 && a.Finish == "" && a.ArrivalsUS == nil {
		refusal := a.client.failure(record.FailureHTTP, "the server sent fewer than the %d choices asked for", a.choices)
		refusal.Status = http.StatusNotImplemented // which is what it would have said, had it not ignored the field
		return refusal
	} else if a.Finish == "" {
		return a.client.failure(record.FailureCut, "the stream ended without a finish reason; see the server's log")
	}
	return a.settle()
}
