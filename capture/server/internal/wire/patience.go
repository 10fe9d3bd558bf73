package wire

import (
	"context"
	"errors"
	"time"

	"github.com/inferpair/inferpair/capture/record"
)

// impatience is the cause of a request's end when its first token did not come in time.
type impatience time.Duration

func (i impatience) Error() string { return "no token came within " + time.Duration(i).String() }

// untilFirstToken ends a request that has no token when its patience runs out. It gives the context and the keepGoing
// to send it with, and a function to call when it is over.
func untilFirstToken(
	ctx context.Context, call Call, keepGoing func(*record.Response) bool,
) (context.Context, func(*record.Response) bool, func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	timer := time.AfterFunc(time.Until(call.Due.Add(call.Patience)), func() { cancel(impatience(call.Patience)) })
	seeToken := func(response *record.Response) bool {
		if len(response.ArrivalsUS) == 1 {
			timer.Stop()
		}
		return keepGoing == nil || keepGoing(response)
	}
	return ctx, seeToken, func() {
		timer.Stop()
		cancel(nil)
	}
}

// orGivenUp replaces a failure that is only the end of the request's patience.
func (c *Client) orGivenUp(ctx context.Context, failure *record.Failure) *record.Failure {
	if waited, gaveUp := errors.AsType[impatience](context.Cause(ctx)); gaveUp && failure != nil {
		return c.failure(record.FailureOverload, "%v, so the request was given up; --patience sets that time", waited)
	}
	return failure
}
