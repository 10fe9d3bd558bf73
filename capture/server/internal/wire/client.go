// Package wire talks to inference servers: HTTP, event streams and one dialect per server.
// docs/servers.md describes what it sends and the limits that it keeps.
package wire

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/inferpair/inferpair/capture/internal/credential"
	"github.com/inferpair/inferpair/capture/record"
)

const defaultTimeout = 10 * time.Minute

// Options say where a server is and how to reach it.
type Options struct {
	URL       string
	Dialect   string // one of dialectNames; found by probing if empty
	Model     string // found by probing if empty
	APIKey    string
	Headers   http.Header
	ExtraBody []byte // a JSON object merged into every generation body; null removes a field
	CAFile    string
	Proxy     string
	Timeout   time.Duration // of a whole request
	Secrets   []string      // further strings to scrub
}

// Client talks to one server. Probe and Adopt must not overlap other calls; the rest may run concurrently.
type Client struct {
	options    Options
	base       *url.URL // without /v1, with credentials
	http       *http.Client
	extraBody  fields
	scrubber   credential.Scrubber
	vocabulary *vocabulary

	dialect   *dialect
	server    record.Server
	models    []model        // as the latest probe found them listed
	continued *record.Server // see ContinueFrom
}

// New checks the options and uses no network.
func New(options Options) (*Client, error) {
	base, err := parseURL(options.URL, "http", "https")
	if err != nil {
		return nil, fmt.Errorf("the server URL %w; write it like http://localhost:8000", err)
	}
	for _, suffix := range []string{"/chat/completions", "/completions", "/v1"} {
		base.Path = strings.TrimSuffix(strings.TrimRight(base.Path, "/"), suffix)
	}
	var proxy *url.URL
	if options.Proxy != "" {
		if proxy, err = parseURL(options.Proxy, "http", "https", "socks5", "socks5h"); err != nil {
			return nil, fmt.Errorf("the proxy URL %w; write it like http://localhost:3128", err)
		}
	}
	options.APIKey = strings.TrimSpace(options.APIKey)
	options.Timeout = cmp.Or(options.Timeout, defaultTimeout)
	secrets := slices.Concat(options.Secrets, []string{options.APIKey},
		credential.OfFields(options.Headers), credential.OfURL(base), credential.OfURL(proxy))
	c := &Client{options: options, base: base, scrubber: credential.NewScrubber(secrets), vocabulary: newVocabulary()}
	if c.dialect = dialectNamed(cmp.Or(options.Dialect, openAI.name)); c.dialect == nil {
		return nil, fmt.Errorf("unknown dialect %q; choose one of %s", options.Dialect, strings.Join(dialectNames(), ", "))
	}
	if c.extraBody, err = parseFields(options.ExtraBody); err != nil {
		return nil, errors.New(`the extra body is not a JSON object; write it like {"top_k": 1}`)
	}
	if c.http, err = newHTTPClient(options.CAFile, proxy); err != nil {
		return nil, err
	}
	c.server.Model = options.Model
	return c, nil
}

// parseURL returns errors that never repeat the text, which may hold a password.
func parseURL(text string, schemes ...string) (*url.URL, error) {
	text = strings.TrimSpace(text)
	if text == "" {
		return nil, errors.New("is empty")
	}
	if before, _, found := strings.Cut(text, "://"); !found || strings.ContainsAny(before, "/?") {
		text = "http://" + text
	}
	parsed, err := url.Parse(text)
	switch {
	case err != nil:
		return nil, errors.New("is not valid")
	case !slices.Contains(schemes, parsed.Scheme):
		return nil, fmt.Errorf("must use %s", strings.Join(schemes, " or "))
	case parsed.Host == "":
		return nil, errors.New("has no host")
	case strings.Contains(parsed.Path+parsed.Fragment, "@") && parsed.User == nil && parsed.Port() != "":
		return nil, errors.New("seems to hold a password with a / or # that is not percent-encoded")
	}
	if port := parsed.Port(); port != "" {
		if number, err := strconv.ParseUint(port, 10, 16); err != nil || number == 0 {
			return nil, errors.New("has a port outside 1 to 65535")
		}
		if parsed.Hostname() == "" {
			parsed.Host = "localhost:" + port
		}
	}
	parsed.Host, parsed.Fragment, parsed.RawPath = strings.ToLower(parsed.Host), "", ""
	return parsed, nil
}

// URL is the server's normalised address, without credentials.
func (c *Client) URL() string {
	return c.base.Scheme + "://" + c.base.Host + c.Scrub(c.base.EscapedPath())
}

// Path is what comes before each route. Unlike URL it may hold a credential, so it is never stored or shown.
func (c *Client) Path() string { return c.base.Path }

// HostPort is the address that the server listens on.
func (c *Client) HostPort() string {
	port := "80"
	if c.base.Scheme == "https" {
		port = "443"
	}
	return net.JoinHostPort(c.base.Hostname(), cmp.Or(c.base.Port(), port))
}

// Scrub removes the key, header values, URL credentials and further secrets from text.
func (c *Client) Scrub(text string) string { return c.scrubber.Scrub(text) }

// Adopt takes the dialect, model and capabilities from an earlier probe.
func (c *Client) Adopt(server record.Server) {
	c.server = server
	c.dialect = cmp.Or(dialectNamed(server.Dialect), openAI)
}

// ContinueFrom tells the next probe of a stored capture that the new answers will join or be compared with. If that
// took the server for a generic one, or left its chats unsalted, so does the probe. Otherwise only the stored runs
// would have hit the prefix cache or gone unbatched, and the speeds would differ for that.
func (c *Client) ContinueFrom(stored record.Server) { c.continued = &stored }

func (c *Client) staysGeneric() bool { return c.continued != nil && c.continued.Dialect == openAI.name }

// Route is the path that a call goes to.
func (c *Client) Route(call Call) string {
	if own := c.nativeFor(call); own != nil {
		return own.route
	} else if len(call.Request.PromptIDs) > 0 && c.server.Supports.IDsOnOwnRoute {
		return c.dialect.idsRoute
	}
	return routeOf(call.API)
}

func routeOf(api record.API) string {
	if api == record.Chat {
		return "/v1/chat/completions"
	}
	return "/v1/completions"
}
