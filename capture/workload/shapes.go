package workload

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
)

var (
	// textPaths are where data sets keep the text of a prompt, or a part of it.
	textPaths = strings.Fields(`instruction question problem query context passage input inputs text content
		text_input instances.0.input body`)
	// listPaths hold a prompt as turns, token ids or a request's body. A plain string there is not taken for one.
	listPaths = strings.Fields("turns data texts contents input_ids payload payloads request")
	// promptParts are the fields that make one prompt together, in this order.
	promptParts = [][2]string{
		{"instruction", "input"},             // Alpaca
		{"instruction", "instances.0.input"}, // its seed tasks
		{"instruction", "context"},           // Dolly
		{"context", "input"},                 // LongBench
		{"context", "question"},              // SQuAD
		{"passage", "question"},              // BoolQ
		{"body", "question"},                 // SVAMP
	}
)

// usualPaths lists the places where an entry may hold its prompt.
func usualPaths(fields object) (paths []string) {
	for i, path := range slices.Concat(textPaths, listPaths) {
		value := fields.get(path)
		if strings.Contains(path, ".") {
			value, _ = lookUp(fields, path)
		}
		if isArray(value) || isBody(value) || i < len(textPaths) && value != nil && !isObject(value) {
			paths = append(paths, path)
		}
	}
	return paths
}

// isBody is true of the body of a request to a server.
func isBody(value []byte) bool {
	return member(value, "messages") != nil || member(value, "prompt") != nil
}

// takeUsual finds the prompt of an entry, or of the part of one that lies at prefix. It refuses to choose between
// fields that are not known to belong together.
func (m *mapper) takeUsual(prefix string, fields *object) (field, error) {
	present := usualPaths(*fields)
	if len(present) == 0 {
		return field{}, missingPrompt(prefix, *fields)
	}
	values := map[string][]byte{}
	var paths []string
	for _, path := range present {
		value, within := lookUp(*fields, path)
		if fields.take(within); !isBlank(value) {
			values[path], paths = value, append(paths, path)
		}
	}
	// Some data sets add a "text" in which the other fields, the answer too, are set out for training.
	if len(paths) > 1 && paths[0] != "text" && contains(values["text"], values[paths[0]]) {
		paths = slices.DeleteFunc(paths, func(path string) bool { return path == "text" })
		m.notes.setAside.add("text")
	}
	together := slices.IndexFunc(promptParts, func(parts [2]string) bool {
		return len(paths) == 2 && slices.Contains(paths, parts[0]) && slices.Contains(paths, parts[1])
	})
	switch {
	case len(paths) == 0:
		return field{}, errBlank
	case together >= 0:
		paths = promptParts[together][:]
	case len(paths) > 1:
		return field{}, fmt.Errorf("the prompt could be in any of %s: choose with --prompt-field %s, "+
			`or join them with --prompt-template '{%[2]s}\n\n{%s}'`, nameList(paths).sorted(), prefix+paths[0],
			prefix+paths[1])
	case !isText(values[paths[0]]):
		return m.promptOf(prefix+paths[0], values[paths[0]], fields)
	}
	var texts []string
	for _, path := range paths {
		text, err := joinedText(values[path])
		if err != nil {
			return field{}, fmt.Errorf("%s: %w", prefix+path, err)
		}
		texts = append(texts, text)
		m.notes.used.add(prefix + path)
	}
	return m.withChoices(strings.Join(texts, "\n\n"), fields)
}

// contains reports whether both values are texts, and the first holds the second.
func contains(whole, part []byte) bool {
	wholeText, wholeErr := parseText(whole)
	partText, partErr := parseText(part)
	return cmp.Or(wholeErr, partErr) == nil && strings.Contains(wholeText, strings.TrimSpace(partText))
}

func missingPrompt(prefix string, fields object) error {
	hasLength := fields.has(promptLengthNames...)
	switch {
	case hasLength && fields.has(timeNames...):
		return errors.New("this is a trace, with times and lengths but no prompts: give it as --trace FILE")
	case hasLength:
		return errors.New("the entry has a prompt's length but no prompt: --prompt-tokens makes prompts of given " +
			"lengths, and --trace replays a file of lengths with time stamps")
	}
	shown := slices.Clone(fields)
	for i := range shown {
		shown[i].name = prefix + shown[i].name
	}
	return fmt.Errorf("no prompt was found in the entry, which has %s: name its field with --prompt-field, "+
		"or join several with --prompt-template", listFields(shown))
}

// promptOf decides whether the value at a path is a "prompt", "messages" or a "body", and returns it under that name.
// If the value is a turn with further fields, such as a length, these are added to the entry's.
func (m *mapper) promptOf(path string, value []byte, fields *object) (field, error) {
	first, several := member(value, "0"), member(value, "1") != nil
	isTurnOfMessages := isArray(first) && isObject(member(first, "0")) // as in BFCL
	switch {
	case isBlank(value):
		return field{}, errBlank
	case isBody(value):
		m.notes.used.add(path)
		return field{"body", value}, nil
	case isObject(value):
		return m.promptWithin(path, value, fields)
	case !isArray(value), !isText(first) && !isObject(first) && !isTurnOfMessages: // text or token ids
		m.notes.used.add(path)
		return field{"prompt", value}, nil
	case isShareGPT(value), path == "data" && isText(first) && fields.has("id"): // the latter is UltraChat
		m.notes.used.add(path)
		return m.chatOf(m.withSpeakers(value))
	case member(first, "role") != nil && member(first, "content") != nil && (path != "turns" || !userAlone(value)):
		m.notes.used.add(path)
		return field{"messages", value}, nil
	case several && path != "turns" && path != "payloads" && !isTurnOfMessages:
		return field{}, fmt.Errorf("%q holds several prompts: choose one with --prompt-field %[1]s.0, "+
			"or join them with --prompt-template '{%[1]s}'", path)
	case several:
		m.notes.remark("only the first turn of each conversation is sent, since the later ones follow an answer that " +
			"the file does not hold.")
	}
	prompt, err := m.promptOf(path+".0", first, fields)
	if text, textErr := parseText(prompt.value); path == "turns" && prompt.name == "prompt" && textErr == nil {
		prompt = field{"messages", encodeTurns(turn{"user", text})}
	}
	return prompt, err
}

func (m *mapper) promptWithin(path string, value []byte, fields *object) (field, error) {
	inner, err := parseObject(value)
	if err != nil {
		return field{}, fmt.Errorf("%s: %w", path, err)
	}
	prompt, err := m.takeUsual(path+".", &inner)
	*fields = fields.withDefaults(inner)
	return prompt, err
}
