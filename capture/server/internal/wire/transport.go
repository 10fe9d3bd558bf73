package wire

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	json "github.com/goccy/go-json"

	"github.com/inferpair/inferpair/capture/record"
)

const (
	maxAnswerBytes = 64 << 20 // of an answer that is not streamed; holds the ids of several million tokens
	maxHeaderBytes = 1 << 20
	maxRedirects   = 3
	lookupTimeout  = 30 * time.Second // of a request that makes the server compute nothing
)

// newHTTPClient opens one HTTP/1.1 connection per request. So nothing caps the concurrency,
// no idle connection goes stale, and net/http, which retries only on a reused connection, never retries.
func newHTTPClient(caFile string, proxy *url.URL) (*http.Client, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12, ClientSessionCache: tls.NewLRUClientSessionCache(0)}
	if caFile != "" {
		certificates, err := os.ReadFile(caFile)
		if err != nil {
			return nil, fmt.Errorf("read the CA file: %w", err)
		}
		if config.RootCAs, err = x509.SystemCertPool(); err != nil {
			config.RootCAs = x509.NewCertPool()
		}
		if !config.RootCAs.AppendCertsFromPEM(certificates) {
			return nil, fmt.Errorf("the CA file %s holds no certificate; give one in PEM format", caFile)
		}
	}
	transport := &http.Transport{
		DialContext:            dial,
		TLSClientConfig:        config,
		Protocols:              new(http.Protocols),
		DisableKeepAlives:      true,
		DisableCompression:     true, // a compressor holds tokens back
		MaxResponseHeaderBytes: maxHeaderBytes,
	}
	transport.Protocols.SetHTTP1(true)
	if proxy != nil {
		transport.Proxy = http.ProxyURL(proxy)
	}
	return &http.Client{Transport: transport, CheckRedirect: redirectWithinOrigin}, nil
}

// redirectWithinOrigin keeps credentials on their server, and never sends a timed request twice.
func redirectWithinOrigin(next *http.Request, via []*http.Request) error {
	first := via[0]
	if first.Method != http.MethodGet || len(via) > maxRedirects ||
		next.URL.Scheme != first.URL.Scheme || next.URL.Host != first.URL.Host {
		return http.ErrUseLastResponse
	}
	return nil
}

// send makes a GET, or a POST if there is a body. Any status but 200 is a failure.
func (c *Client) send(ctx context.Context, route string, body []byte) (*http.Response, *record.Failure) {
	method := http.MethodGet
	if body != nil {
		method = http.MethodPost
	}
	address := *c.base
	address.Path += route
	if body == nil && c.dialect.routesByModel && c.server.Model != "" {
		query := url.Values{"model": {c.server.Model}}.Encode()
		address.RawQuery = strings.TrimPrefix(address.RawQuery+"&"+query, "&")
	}
	request, err := http.NewRequestWithContext(ctx, method, address.String(), bytes.NewReader(body))
	if err != nil {
		return nil, c.transportFailure(ctx, record.FailureClient, err)
	}
	request.Header.Set("User-Agent", "inferpair")
	if body != nil {
		request.Header.Set("Content-Type", "application/json")
	}
	if c.options.APIKey != "" {
		request.Header.Set("Authorization", "Bearer "+c.options.APIKey)
	}
	for name, values := range c.options.Headers {
		request.Header[http.CanonicalHeaderKey(name)] = values
	}
	if host := request.Header.Get("Host"); host != "" {
		request.Host = host
	}
	response, err := c.http.Do(request)
	if err != nil {
		return nil, c.transportFailure(ctx, record.FailureConnect, err)
	}
	if response.StatusCode != http.StatusOK {
		defer response.Body.Close()
		return nil, c.statusFailure(route, response)
	}
	return response, nil
}

// fetch returns a whole answer of at most limit bytes.
func (c *Client) fetch(ctx context.Context, route string, body []byte, limit int) ([]byte, *record.Failure) {
	timeout := c.options.Timeout
	if body == nil {
		timeout = min(timeout, lookupTimeout)
	}
	ctx, cancel := withTimeout(ctx, timeout)
	defer cancel()
	response, failure := c.send(ctx, route, body)
	if failure != nil {
		return nil, failure
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(io.LimitReader(response.Body, int64(limit)+1))
	switch {
	case err != nil:
		return nil, c.transportFailure(ctx, record.FailureCut, err)
	case len(answer) > limit:
		return nil, c.failure(record.FailureProtocol, "the answer of %s%s is over the limit of %d MiB", c.URL(), route,
			limit>>20)
	}
	return answer, nil
}

// fetchJSON sends request, if there is one, and decodes the answer.
func (c *Client) fetchJSON(ctx context.Context, route string, request fields, answer any) error {
	var body []byte
	if request != nil {
		body = request.encode()
	}
	data, failure := c.fetch(ctx, route, body, maxAnswerBytes)
	if failure != nil {
		return failure
	}
	check := scanner{data: data} // bounds the nesting
	check.skip()
	if check.finish() != nil || json.Unmarshal(data, answer) != nil {
		return c.strangeAnswer(route, data)
	}
	return nil
}

// timeoutError is the cause of a request's own deadline, as opposed to the caller's.
type timeoutError time.Duration

func (t timeoutError) Error() string { return time.Duration(t).String() }

func withTimeout(ctx context.Context, timeout time.Duration) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, timeout, timeoutError(timeout))
}

// Ready returns nil once the server can answer. A refusal counts as an answer, and Probe explains it.
func (c *Client) Ready(ctx context.Context) error {
	answer, failure := c.fetch(ctx, "/health", nil, maxAnswerBytes)
	// Dynamo's front end is healthy without a worker, and lists a model only once one has loaded it.
	if health, _ := parseFields(answer); health["instances"] != nil {
		if models, err := c.listModels(ctx); err == nil && len(models) == 0 {
			return errors.New("it lists no model")
		}
	}
	if failure != nil && failure.Status == http.StatusNotFound {
		_, failure = c.fetch(ctx, "/v1/models", nil, maxAnswerBytes)
	}
	if failure == nil || failure.Status != 0 && failure.Status < http.StatusInternalServerError {
		return nil
	}
	return failure
}

// failureOf returns the failure inside err, or an empty one.
func failureOf(err error) record.Failure {
	if failure, ok := errors.AsType[*record.Failure](err); ok {
		return *failure
	}
	return record.Failure{}
}
