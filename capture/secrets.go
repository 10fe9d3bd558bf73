package capture

import (
	"os"
	"regexp"
	"slices"
	"strings"
)

const (
	// The name must end in the word, so --max-tokens, --tokenizer and --api-key-env are not secrets.
	secretName  = `(?:[\w-]*[_-])?(?:api_?key|key|token|secret|password|passwd|hft)`
	secretValue = `("[^"]*"|'[^']*'|[^\s"';&|]+)`
	redacted    = "[redacted]"
	// shortestSecret keeps a value such as "1" from being blanked throughout a log.
	shortestSecret = 4
)

var (
	secretVariable = regexp.MustCompile(`(?i)^` + secretName + `$`)
	secretField    = regexp.MustCompile(`(?i)("` + secretName + `"\s*:\s*")((?:[^"\\]|\\.)*)`)
	// Each pattern has two groups: what leads up to a credential, and the credential.
	secretPatterns = []*regexp.Regexp{
		regexp.MustCompile(`(--api-key\s+)((?:\w[\w.~+/=-]{3,}\s+)+\w[\w.~+/=-]{3,})`), // vLLM takes several
		regexp.MustCompile(`(?i)((?:^|[\s"'])--?` + secretName + `(?:=|\s+))` + secretValue),
		regexp.MustCompile(`(?i)((?:^|[\s"'?&;=])` + secretName + `=)` + secretValue),
		regexp.MustCompile(`(?i)(\b(?:bearer|basic)\s+)([\w.~+/=-]{8,})`),
		regexp.MustCompile(`(://)([^/\s@]+)@`),
		secretField,
	}
)

// commandSecrets finds the credentials in a command line, and those that it would inherit from the environment.
func commandSecrets(command string) (secrets []string) {
	for _, pattern := range secretPatterns {
		for _, match := range pattern.FindAllStringSubmatch(command, -1) {
			value := strings.Trim(match[2], `"'`)
			secrets = append(secrets, os.ExpandEnv(value))
			if !strings.HasPrefix(value, "$") {
				secrets = append(secrets, strings.Fields(strings.ReplaceAll(value, ",", " "))...) // it may be a list of keys
			}
		}
	}
	for _, variable := range os.Environ() {
		if name, value, _ := strings.Cut(variable, "="); secretVariable.MatchString(name) && len(value) >= 2*shortestSecret {
			secrets = append(secrets, value)
		}
	}
	return slices.DeleteFunc(secrets, func(secret string) bool { return len(secret) < shortestSecret })
}

// scrubCommand blanks the credentials in a command line. A reference to a variable is none, and stays.
func scrubCommand(command string) string {
	for _, pattern := range secretPatterns {
		command = pattern.ReplaceAllStringFunc(command, func(found string) string {
			match := pattern.FindStringSubmatch(found)
			if match == nil || strings.HasPrefix(strings.Trim(match[2], `"`), "$") {
				return found
			}
			return match[1] + redacted + found[len(match[1])+len(match[2]):]
		})
	}
	return command
}

func scrubBody(body string) string { return secretField.ReplaceAllString(body, "${1}"+redacted) }

func (s *session) scrubbedInvocation() []string {
	args := slices.Clone(s.plan.Invocation)
	for i := range args {
		args[i] = scrubCommand(args[i])
		if flag, _, _ := strings.Cut(args[i], "="); isHeaderFlag(flag) || i > 0 && isHeaderFlag(args[i-1]) {
			if name, _, found := strings.Cut(args[i], ":"); found && !strings.HasSuffix(args[i], "}") { // ${VAR} is no credential
				args[i] = name + ": " + redacted
			}
		}
		for _, side := range s.sides {
			args[i] = side.client.Scrub(args[i])
		}
	}
	return args
}

func isHeaderFlag(arg string) bool {
	return strings.HasPrefix(arg, "-") && strings.HasSuffix(arg, "header")
}
