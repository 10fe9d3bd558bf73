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

func isBody(value []byte) bool {
	if !isObject(value) {
		return false
	}
	fields, _ := parseObject(value) // one that is refused is no body
	return fields.get("messages") != nil || fields.get("prompt") != nil
}

// takeUsual finds the prompt of an entry, or of the part of one that lies at prefix. It refuses to choose between
// fields that are not known to belong together.
func (f *finder) takeUsual(prefix string, fields *object) (field, error) {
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
		f.ignored = addNames(f.ignored, []string{"text"})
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
			`or join them with --prompt-template '{%[2]s}\n\n{%s}'`, listNames(paths), prefix+paths[0], prefix+paths[1])
	case !isText(values[paths[0]]):
		return f.promptOf(prefix+paths[0], values[paths[0]], fields)
	}
	var texts []string
	for _, path := range paths {
		text, err := joinedText(values[path])
		if err != nil {
			return field{}, fmt.Errorf("%s: %w", prefix+path, err)
		}
		texts = append(texts, text)
		f.use(prefix + path)
	}
	return f.withChoices(strings.Join(texts, "\n\n"), fields)
}

func contains(whole, part []byte) bool {
	wholeText, wholeErr := parseText(whole)
	partText, partErr := parseText(part)
	return cmp.Or(wholeErr, partErr) == nil && strings.Contains(wholeText, strings.TrimSpace(partText))
}

func missingPrompt(prefix string, fields object) error {
	has := func(name string) bool { return fields.get(name) != nil }
	hasLength := slices.ContainsFunc(promptLengthNames, has)
	switch {
	case hasLength && slices.ContainsFunc(timeNames, has):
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

// promptOf gives the value at a path the name that parseItem reads it by, going by what it holds. If the value is a
// turn with fields of its own, such as a length, these are added to the entry's.
func (f *finder) promptOf(path string, value []byte, fields *object) (field, error) {
	first, several := member(value, "0"), member(value, "1") != nil
	isTurnOfMessages := isArray(first) && isObject(member(first, "0")) // as in BFCL
	switch {
	case isBlank(value):
		return field{}, errBlank
	case isBody(value):
		f.use(path)
		return field{"body", value}, nil
	case isObject(value):
		return f.promptWithin(path, value, fields)
	case !isArray(value), !isText(first) && !isObject(first) && !isTurnOfMessages: // text or token ids
		f.use(path)
		return field{"prompt", value}, nil
	case isShareGPT(value), path == "data" && isText(first) && fields.get("id") != nil: // the latter is UltraChat
		f.use(path)
		return f.chatOf(f.withSpeakers(value))
	case member(first, "role") != nil && member(first, "content") != nil && (path != "turns" || !userAlone(value)):
		f.use(path)
		return field{"messages", value}, nil
	case several && path != "turns" && path != "payloads" && !isTurnOfMessages:
		return field{}, fmt.Errorf("%q holds several prompts: choose one with --prompt-field %[1]s.0, "+
			"or join them with --prompt-template '{%[1]s}'", path)
	case several:
		f.remark("only the first turn of each conversation is sent, since the later ones follow an answer that " +
			"the file does not hold.")
	}
	prompt, err := f.promptOf(path+".0", first, fields)
	if text, textErr := parseText(prompt.value); path == "turns" && prompt.name == "prompt" && textErr == nil {
		prompt = field{"messages", encodeTurns(turn{"user", text})}
	}
	return prompt, err
}

func (f *finder) promptWithin(path string, value []byte, fields *object) (field, error) {
	inner, err := parseObject(value)
	if err != nil {
		return field{}, fmt.Errorf("%s: %w", path, err)
	}
	prompt, err := f.takeUsual(path+".", &inner)
	*fields = fields.withDefaults(inner)
	return prompt, err
}

// joinedText reads a text, or an array of texts as one a line.
func joinedText(value []byte) (string, error) {
	if !isArray(value) {
		return parseText(value)
	}
	lines, err := parseTexts(value)
	return strings.Join(lines, "\n"), err
}

func parseTexts(array []byte) (texts []string, err error) {
	for element := range elements(array) {
		text, err := parseText(element)
		if err != nil {
			return nil, err
		}
		texts = append(texts, text)
	}
	return texts, nil
}
