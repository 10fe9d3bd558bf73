package wire

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"syscall"
	"unicode"

	json "github.com/goccy/go-json"

	"github.com/inferpair/inferpair/capture/record"
)

const (
	maxErrorBytes  = 64 << 10 // read of an error's body
	maxQuotedRunes = 400      // shown of it
)

var (
	contextOverflow = regexp.MustCompile(`(?i)context (size|length|window)|maximum model length|max_model_len|` +
		`max_num_tokens|max_seq_len|prompt is too long|input.{0,40}(is too long|longer than)|` +
		`tokens.{0,30}must be <=|must have less than \d+ tokens|maximum allowed length|prompt exceeds the KV memory`)
	htmlStart = regexp.MustCompile(`(?i)^(\x{FEFF})?\s*<(!doctype|html|head|body|h1|title|\?xml)`)
	htmlTitle = regexp.MustCompile(`(?is)<title[^>]*>(.*?)</title>`)
)

func (c *Client) failure(kind record.FailureKind, format string, arguments ...any) *record.Failure {
	return &record.Failure{Kind: kind, Message: c.Scrub(fmt.Sprintf(format, arguments...))}
}

// quote makes a server's words one short line. It scrubs first, so that no cut leaves part of a secret.
func (c *Client) quote(text string) string {
	text = c.Scrub(text[:min(len(text), maxErrorBytes)])
	isBlank := func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) }
	words := strings.FieldsFunc(strings.ToValidUTF8(text, "\uFFFD"), isBlank)
	line := []rune(strings.Join(words, " "))
	if len(line) > maxQuotedRunes {
		return string(line[:maxQuotedRunes]) + "..."
	}
	return cmp.Or(string(line), "no explanation")
}

// transportFailure explains an error below HTTP. It is of the given kind unless the cause is on this side.
func (c *Client) transportFailure(ctx context.Context, kind record.FailureKind, err error) *record.Failure {
	if wrapper, ok := errors.AsType[*url.Error](err); ok {
		err = wrapper.Err // the wrapper repeats the URL with its credentials
	}
	if timeout, ok := errors.AsType[timeoutError](context.Cause(ctx)); ok {
		return c.failure(record.FailureTimeout, "%s did not finish its answer within %v; "+
			"if it is only slow, raise --timeout", c.URL(), timeout)
	}
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	cause := c.quote(err.Error())
	switch {
	case strings.Contains(cause, syscall.EMFILE.Error()): // the resolver keeps only the text of this error
		return c.failure(record.FailureClient, "inferpair ran out of file handles (%s); "+
			"raise the limit with ulimit -n or lower the concurrency", cause)
	case errors.Is(err, syscall.EADDRNOTAVAIL) && !strings.Contains(cause, "[::1]"), // there it means that IPv6 is off
		errors.Is(err, syscall.ENOBUFS), errors.Is(err, syscall.ENOMEM):
		return c.failure(record.FailureClient, "this machine could not open another connection (%s); "+
			"lower the concurrency", cause)
	case untrusted:
		return c.failure(kind, "the certificate of %s is not trusted (%s); give its CA file", c.URL(), cause)
	case kind == record.FailureCut:
		return c.failure(kind, "%s broke off its answer (%s); see the server's log", c.URL(), cause)
	}
	return c.failure(kind, "no answer from %s (%s); check the URL and that the server is running", c.URL(), cause)
}

func (c *Client) statusFailure(route string, response *http.Response) *record.Failure {
	body, _ := io.ReadAll(io.LimitReader(response.Body, maxErrorBytes)) // the status stands even if its body is cut
	status, reason := response.StatusCode, c.explain(body)
	kind, advice := record.FailureHTTP, ""
	switch {
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		kind = record.FailureAuth
		advice = "; put the server's API key in an environment variable and name that with --api-key-env"
	case status == http.StatusTooManyRequests:
		advice = "; lower the concurrency or raise the server's rate limit"
	case status/100 == 3:
		reason = "a redirect"
		if target, err := response.Location(); err == nil {
			reason += " to " + c.quote(target.Scheme+"://"+target.Host+target.Path)
		}
		advice = "; inferpair does not follow it, so give the final URL"
	case contextOverflow.MatchString(reason):
		kind, advice = record.FailureContext, contextAdvice
	}
	failure := c.failure(kind, "%s%s answered HTTP %d: %s%s", c.URL(), route, status, reason, advice)
	failure.Status = status
	return failure
}

const contextAdvice = "; shorten the prompt, lower --max-tokens or give the server a longer context"

// serverFailure explains an error that came after HTTP 200.
func (c *Client) serverFailure(event []byte) *record.Failure {
	reason := c.explain(event)
	if !contextOverflow.MatchString(reason) {
		return c.failure(record.FailureServer, "the server failed while answering: %s", reason)
	}
	failure := c.failure(record.FailureContext, "the server refused the request: %s%s", reason, contextAdvice)
	// SGLang opens a stream before it checks the request, so the status of a refusal is in the event.
	var stated struct{ Error struct{ Code int } }
	if json.Unmarshal(event[:min(len(event), maxErrorBytes)], &stated) == nil {
		failure.Status = stated.Error.Code
	}
	return failure
}

// strangeAnswer explains an HTTP 200 that is not what the route gives.
func (c *Client) strangeAnswer(route string, body []byte) *record.Failure {
	return c.failure(record.FailureProtocol, "%s%s did not answer as an OpenAI-compatible server does, "+
		"but with: %s; check the URL and any proxy on the way", c.URL(), route, c.explain(body))
}

// explain finds the message in an error body of any server's shape.
func (c *Client) explain(body []byte) string {
	body = bytes.TrimSpace(body[:min(len(body), maxErrorBytes)])
	if htmlStart.Match(body) {
		if title := htmlTitle.FindSubmatch(body); title != nil {
			return fmt.Sprintf("an HTML page titled %q", c.quote(string(title[1])))
		}
		return "an HTML page"
	}
	for range 2 { // {"error": {"message": ...}} at most
		var outer struct{ Error, Message, Detail json.RawMessage }
		if json.Unmarshal(body, &outer) != nil {
			break
		}
		for _, inner := range [][]byte{outer.Detail, outer.Error, outer.Message} {
			if len(inner) > 0 && string(inner) != "null" {
				body = inner
			}
		}
	}
	text := string(body)
	var unquoted string
	if json.Unmarshal(body, &unquoted) == nil {
		text = unquoted
	}
	return c.quote(text)
}
