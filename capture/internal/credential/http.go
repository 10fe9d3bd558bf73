package credential

import (
	"cmp"
	"encoding/base64"
	"net/url"
	"regexp"
	"strings"
)

var (
	// A few English words happen to be the base64 of a text with a colon.
	plainLetters = regexp.MustCompile(`^[A-Z]?[a-z]+$`)
	userInfo     = regexp.MustCompile(`://([^/\s"']+)@`)
	// A JSON encoder may have written the ampersand as \u0026, and a slash as \/.
	queryParameter  = regexp.MustCompile(`(?:[?&]|\\u0026)([\w.-]+)=((?:\$\{[^}]*\}|\\/|[^&#\s"'\\;|()<>])+)`)
	authorization   = regexp.MustCompile(`\b(?i:bearer +([\w.~+/=][\w.~+/=-]{7,})|basic +([a-z0-9+/]{4,}=*))`)
	userAndPassword = regexp.MustCompile(`^[[:print:]]*:[^[:cntrl:]\x{FFFD}]*$`)
)

// afterSchemes finds what follows "Bearer" or "Basic". Both are English words too, so what follows "Basic" must decode
// to a user and password, and in a text that may be prose, what follows "Bearer" must look like a secret.
func afterSchemes(text string, mayBeProse bool) (spans []span) {
	for _, at := range authorization.FindAllStringSubmatchIndex(text, -1) {
		start, end := max(at[2], at[4]), at[1]
		found := !mayBeProse || looksSecret(text[start:end])
		if isBasic := at[4] >= 0; isBasic {
			decoded, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(text[start:end], "="))
			found = err == nil && userAndPassword.Match(decoded) && !plainLetters.MatchString(text[start:end])
		}
		if found {
			spans = append(spans, valueAt(text, start, end, "")...)
		}
	}
	return spans
}

// inURLs finds the user and password of each URL in a text, and its query parameters with a credential's name.
func inURLs(text string) (spans []span) {
	for _, at := range userInfo.FindAllStringSubmatchIndex(text, -1) {
		spans = append(spans, valueAt(text, at[2], at[3], "")...)
		if user, _, found := strings.Cut(text[at[2]:at[3]], ":"); found { // a log may show the password alone
			spans = append(spans, valueAt(text, at[2]+len(user)+1, at[3], "")...)
		}
	}
	for _, at := range queryParameter.FindAllStringSubmatchIndex(text, -1) {
		if name := text[at[2]:at[3]]; named(name) {
			spans = append(spans, valueAt(text, at[4], at[5], name)...)
		}
	}
	return spans
}

var (
	urlPath = regexp.MustCompile(`://[^/\s"']*(/[^\s"'?#;|&<>()]*)`)
	// revision matches where a hub's or a forge's URL has the hash of a commit next.
	revision = regexp.MustCompile(`^(resolve|blobs?|raw|commit|tree|archive)$`)
)

// inURLPaths finds the parts of the URLs' paths that look generated, or that a name like "token" announces.
func inURLPaths(text string) (spans []span) {
	for _, at := range urlPath.FindAllStringSubmatchIndex(text, -1) {
		start, previous := at[2], ""
		for segment := range strings.SplitSeq(text[at[2]:at[3]], "/") {
			generated := looksSecret(segment) && !revision.MatchString(previous) && !usualFile.MatchString(segment)
			announced := meaningOf(previous) == certain && !usualSegment.MatchString(segment)
			if generated || announced {
				spans = append(spans, valueAt(text, start, start+len(segment), "")...)
			}
			start, previous = start+len(segment)+1, segment
		}
	}
	return spans
}

// OfFields lists the values to keep private among the headers or query parameters that inferpair itself sends.
// A gateway may want its key under any name, so only a short value under an ordinary name is left out.
func OfFields(fields map[string][]string) (values []string) {
	for name, list := range fields {
		for _, value := range list {
			if named(name) && !isSetting(name, value) {
				_, key, _ := strings.Cut(value, " ") // a server may echo "Bearer KEY" as KEY alone
				values = append(values, value, key)
			} else if len(value) >= shortestValue {
				values = append(values, value)
			}
		}
	}
	return values
}

// OfURL lists the values to keep private in a URL that inferpair itself calls. The URL may be nil.
func OfURL(address *url.URL) []string {
	if address == nil {
		return nil
	}
	path := "://" + address.EscapedPath()
	values := append(OfFields(address.Query()), Found{text: path, spans: inURLPaths(path)}.Values()...)
	if len(address.RawQuery) >= shortestAnywhere {
		values = append(values, address.RawQuery)
	}
	if user := address.User; user != nil {
		password, _ := user.Password()
		basic := base64.StdEncoding.EncodeToString([]byte(user.Username() + ":" + password))
		values = append(values, user.String(), cmp.Or(password, user.Username()), basic)
	}
	return values
}
