package wire

import (
	"cmp"
	"encoding/base64"
	"html"
	"net/url"
	"regexp"
	"slices"
	"strings"

	json "github.com/goccy/go-json"
)

const (
	// A secret shorter than this is removed only as a whole word, or it would eat parts of other words.
	shortSecret = 8
	// A header or query value shorter than this is a setting such as "1", unless its name says otherwise.
	shortSetting = 4
)

var (
	secretName = regexp.MustCompile(`(?i)auth|key|token|secret|pass|cookie|sig`)
	plainWord  = regexp.MustCompile(`^\w+$`)
)

// scrubber removes credentials from text, in each form in which a server may echo them.
type scrubber struct{ pattern *regexp.Regexp }

func newScrubber(options Options, urls ...*url.URL) scrubber {
	secrets := append([]string{options.APIKey}, options.Secrets...)
	secrets = append(secrets, namedSecrets(options.Headers)...)
	for _, address := range urls {
		if address != nil {
			secrets = append(secrets, urlSecrets(address)...)
		}
	}
	var forms []string
	for _, secret := range secrets {
		if secret = strings.ToValidUTF8(strings.TrimSpace(secret), ""); secret != "" {
			quoted, _ := json.Marshal(secret) // a string cannot fail
			forms = append(forms, secret, string(quoted[1:len(quoted)-1]), strings.ReplaceAll(secret, "/", `\/`),
				url.QueryEscape(secret), url.PathEscape(secret), html.EscapeString(secret))
		}
	}
	if len(forms) == 0 {
		return scrubber{}
	}
	slices.SortFunc(forms, func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) })
	forms = slices.Compact(forms)
	for i, form := range forms {
		forms[i] = regexp.QuoteMeta(form)
		if len(form) < shortSecret && plainWord.MatchString(form) {
			forms[i] = `\b` + form + `\b`
		}
	}
	return scrubber{regexp.MustCompile(strings.Join(forms, "|"))}
}

func namedSecrets(values map[string][]string) (secrets []string) {
	for name, list := range values {
		for _, value := range list {
			if !secretName.MatchString(name) {
				if len(value) >= shortSetting {
					secrets = append(secrets, value)
				}
				continue
			}
			secrets = append(secrets, value)
			if _, credential, found := strings.Cut(value, " "); found { // "Bearer KEY" is echoed as KEY
				secrets = append(secrets, credential)
			}
		}
	}
	return secrets
}

func urlSecrets(address *url.URL) []string {
	secrets := namedSecrets(address.Query())
	if len(address.RawQuery) >= shortSecret {
		secrets = append(secrets, address.RawQuery)
	}
	if user := address.User; user != nil {
		password, _ := user.Password()
		basic := base64.StdEncoding.EncodeToString([]byte(user.Username() + ":" + password))
		secrets = append(secrets, user.String(), cmp.Or(password, user.Username()), basic)
	}
	return secrets
}

func (s scrubber) scrub(text string) string {
	if s.pattern == nil {
		return text
	}
	return s.pattern.ReplaceAllLiteralString(text, "[redacted]")
}
