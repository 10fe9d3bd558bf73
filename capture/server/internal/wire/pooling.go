package wire

import (
	"context"
	"fmt"
	"net/http"
	"strings"

	"github.com/inferpair/inferpair/capture/record"
)

// refusePooling turns the outcome of a probe into a clear error if the server is one for embeddings or reranking.
// Even where such a server generates, its text says nothing of the vectors and scores that its users get.
func (c *Client) refusePooling(ctx context.Context, probed error) error {
	// Any other failure says nothing about what the server is for.
	refused := failureOf(probed).Kind == record.FailureHTTP || failureOf(probed).Kind == record.FailureServer
	if !c.dialect.mayPool && !refused {
		return probed
	}
	for route, request := range map[string]string{
		"/v1/embeddings": `{"input":"a"}`, "/v1/rerank": `{"query":"a","documents":["b"]}`,
	} {
		var answer struct{ Data, Results []fields }
		err := c.fetchJSON(ctx, route, literal(request).set("model", c.server.Model), &answer)
		// Without pooling, llama.cpp gives embeddings only on a route of its own.
		unpooled := failureOf(err).Status == http.StatusBadRequest && strings.Contains(err.Error(), "Pooling type")
		if unpooled || err == nil && len(answer.Data)+len(answer.Results) > 0 {
			return fmt.Errorf("%s serves embeddings or reranking, which inferpair does not compare; "+
				"it needs a server that was started to generate text", c.URL())
		}
	}
	return probed
}
