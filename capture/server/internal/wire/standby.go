package wire

import (
	"context"
	"errors"
	"math"

	"github.com/inferpair/inferpair/capture/record"
)

// sleeping is how a dialect gives up the GPU for a while. Its weights go to host memory, and its cache is dropped.
type sleeping struct {
	sleep, wake string // routes
	offered     func(context.Context, *Client) bool
}

// CanSleep reports whether the server was started in a way that lets it sleep.
func (c *Client) CanSleep(ctx context.Context) bool {
	return c.dialect.sleep != nil && c.dialect.sleep.offered(ctx, c)
}

// Sleep has a server that can sleep give up the GPU. The function that it returns wakes the server, and makes sure that
// it still holds its model: one that woke up damaged would blame the patch, or as stock excuse it.
func (c *Client) Sleep(ctx context.Context) (wake func(context.Context) error, err error) {
	before, err := c.firstToken(ctx)
	if err == nil {
		err = c.order(ctx, c.dialect.sleep.sleep)
	}
	return func(ctx context.Context) error {
		if err := c.order(ctx, c.dialect.sleep.wake); err != nil {
			return err
		}
		after, err := c.firstToken(ctx)
		if err == nil && !sameFirstToken(before, after) {
			return errors.New("it answers differently after a sleep")
		}
		return err
	}, err
}

func (c *Client) order(ctx context.Context, route string) error {
	if _, failure := c.fetch(ctx, route, []byte("{}"), maxAnswerBytes); failure != nil {
		return failure
	}
	return nil
}

func (c *Client) firstToken(ctx context.Context) (record.Response, error) {
	call, hasLogprobs := c.uncertainCall()
	if !hasLogprobs {
		call = probeCall(record.Chat, probePrompt, 1)
	}
	answer, _ := c.Stream(ctx, call, nil)
	if answer.Error != nil {
		return answer, answer.Error
	}
	return answer, nil
}

// sameFirstToken goes by the best logprob where there is one, since rounding can flip a near-tie.
func sameFirstToken(a, b record.Response) bool {
	const rounding = 0.25 // nats
	if len(a.Logprobs) == 0 || len(b.Logprobs) == 0 {
		return a.Text == b.Text
	}
	return math.Abs(float64(a.Logprobs[0]-b.Logprobs[0])) <= rounding
}
