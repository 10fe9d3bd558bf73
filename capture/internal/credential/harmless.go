package credential

import (
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
)

// This file says which values a report may show. Whatever it misses is only hidden, so its lists need not be complete.

var (
	// quantity matches numbers, lists and ranges of them, addresses, masks, and sizes or times with a unit.
	quantity = regexp.MustCompile(`^(0x[\da-fA-F]{1,8}|` +
		`\.?([-+]?\d{1,10}(e-?\d+)?((%|[kKmMgG]i?[bB]?|ms|[smh])[.,:]?|[.,:-]|$))+)$`)
	flagName = regexp.MustCompile(`^(--[a-zA-Z][\w.-]*|--|-[a-zA-Z]{0,4}|-O\d|` +
		`-(ncmoed?|ctxcp|cmoed)|-(cc|O)\.[\w.]+|-j\d+)$`)
	// usualWord matches what commands that start servers are made of, and the usual values of their settings.
	usualWord = regexp.MustCompile(`^(?i:` +
		`cd|exec|export|source|set|trap|wait|if|then|else|fi|for|in|while|until|do|done|[#{}\[\]!.$]|` +
		`(llama|lmdeploy|trtllm|text-generation)[a-z_-]*|vllm|sglang|ollama|python[\d.]*|uv|docker|podman|ssh|` +
		`cmake|make|ninja|pip|venv|\.venv|build|Release|main|debug|info|warning|error|` +
		`demo|serve|run|start|stop|kill|rm|compose|up|down|checkout|switch|install|BatchMode=yes|\+x|\.\[[a-z,]+\]|` +
		`auto|all|default|cpu|localhost(:\d+)?|(cuda|rocm|vulkan):?\d*|` +
		`(b?f|fp|b?float|int)\d+(_e\dm\d)?|i?q\d(_[a-z\d]{1,3})*)$`)
	// usualFile matches the name of a model, a program's source or its settings.
	usualFile = regexp.MustCompile(`\.(gguf|safetensors|py|sh|so|jinja|jsonl?|toml|ya?ml|log)$`)
	// hubName matches a model or an image, such as org/Name-7B:Q8_0, with or without a registry.
	hubName = regexp.MustCompile(`^(([a-z\d-]+\.)+[a-z]+/)?([\w.-]+)/[\w.]+[.:-][\w.:-]+$`)
	// choosesByName matches the flags and variables of servers whose value is the name of a model, a kernel or a format.
	choosesByName = regexp.MustCompile(`^-(m|a|hf|q|fa|sm|ot|dev|ct[kv]d?)$|^--(` +
		`[a-z-]*(model|model-name|model-path|backend|dtype|parser|format|mode|policy|method|algo|algorithm|impl)|` +
		`(cache|spec|data)-type[a-z-]*|alias|hf-repo|tokenizer|quantization|chat-template|samplers|device|numa|` +
		`rope-scaling|override-(tensor|kv)|pooling|task|runner|custom-ops|torchao-config|lora-modules|` +
		`host|gpus|ipc|network|name|patch)$|` +
		`^((GGML|NCCL|OMP)_\w+|\w+_(BACKEND|DEVICES|DTYPE|MODE|LEVEL|METHOD|ALLOC_CONF)|(\w+_)?(IMAGE|BUILD|MODEL))$`)
	plainName = regexp.MustCompile(`^[\w.,;:=/@+*|()\[\]^$?\\-]{1,100}$`)
	// usualSegment matches the parts of the paths at which servers and exporters answer.
	usualSegment = regexp.MustCompile(`^(v\d+|api|openai|chat|completions|models|metrics|health|resolve|main|)$`)
)

// isHarmless reports whether a value cannot be a credential. It was given under a flag or a variable, or under none.
func (s *Screen) isHarmless(name, value string) bool {
	value = strings.ReplaceAll(value, "{port}", "1")
	expanded := variable.ReplaceAllStringFunc(value, func(use string) string {
		if variable.FindStringSubmatch(use)[2] != "" {
			return use // it has a default, which is a value like any other
		}
		return os.ExpandEnv(use)
	})
	if rest, inHome := strings.CutPrefix(expanded, "~/"); inHome {
		expanded = os.Getenv("HOME") + "/" + rest
	}
	_, missing := os.Stat(expanded)
	base := value[strings.LastIndex(value, "/")+1:]
	byName := choosesByName.MatchString(name) || choosesByName.MatchString(strings.ReplaceAll(name, "_", "-"))
	switch {
	case value == Mark, reference.MatchString(value) && variable.FindString(value) == value, missing == nil,
		onOrOff.MatchString(value), quantity.MatchString(value), usualWord.MatchString(value),
		slices.Contains(s.known, value), strings.HasPrefix(value, "--") && flagName.MatchString(value):
		return true
	case strings.Contains(value, "://"):
		return false
	case byName && plainName.MatchString(value) && !looksSecret(value):
		return true
	case strings.ContainsAny(value, " \n?&"):
		return false
	case strings.ContainsAny(value, ":,") && !slices.ContainsFunc(strings.FieldsFunc(value, isSeparator),
		func(part string) bool { return !s.isHarmless(name, part) }):
		return true
	case looksSecret(value):
		return false
	case name == "" && !strings.Contains(value, "/") && isProgram(value):
		return true
	}
	// A path may be of another folder or machine, or be gone by the time of the report.
	isPath := base != value && !strings.ContainsAny(value, ":@")
	hub := hubName.FindStringSubmatch(value)
	inVariable := name != "" && !strings.HasPrefix(name, "-")
	return hub != nil && !inVariable && !looksSecret(hub[3]) ||
		usualFile.MatchString(value) && !strings.ContainsAny(value, ":@") ||
		isPath && (usualWord.MatchString(base) || slices.Contains(s.known, base))
}

func isSeparator(r rune) bool { return r == ':' || r == ',' }

func isProgram(name string) bool {
	_, err := exec.LookPath(name)
	return err == nil
}
