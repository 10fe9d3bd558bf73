package workload

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
)

// A finder rewrites the entries of data sets and of other tools' files into the fields that parseItem reads. It keeps
// track of what it chose, since the user has to be told.
type finder struct {
	field    string    // the path that the user has named, if any
	template *template // or the template

	used    []string // the paths that prompts were taken from
	ignored []string
	remarks []string

	showedChoices bool // in the prompt of the entry in hand
}

func newFinder(source Source) (*finder, error) {
	if source.PromptTemplate == "" {
		return &finder{field: source.PromptField}, nil
	} else if source.PromptField != "" {
		return nil, errors.New("--prompt-field and --prompt-template are both given: keep one")
	}
	template, err := parseTemplate(source.PromptTemplate)
	return &finder{template: template}, err
}

// namedPaths are those that the user has asked for.
func (f *finder) namedPaths() []string {
	if f.template != nil {
		return f.template.paths
	} else if f.field != "" {
		return []string{f.field}
	}
	return nil
}

func (f *finder) use(paths ...string) { f.used = addNames(f.used, paths) }

func (f *finder) remark(text string) {
	if !slices.Contains(f.remarks, text) {
		f.remarks = append(f.remarks, text)
	}
}

// ignore removes fields that would otherwise be given a meaning, and notes them.
func (f *finder) ignore(fields *object, names ...string) {
	for _, name := range names {
		if fields.take(name) != nil {
			f.ignored = addNames(f.ignored, []string{name})
		}
	}
}

// before returns an adder that hands the entries on in standard form.
func (f *finder) before(add adder) adder {
	addOne := func(line int, fields object) error {
		fields, err := f.standardise(fields)
		if errors.Is(err, errBlank) {
			f.remark("entries whose prompt is empty were skipped.")
			return nil
		} else if err != nil {
			return err
		}
		return add(line, fields)
	}
	return func(line int, fields object) error {
		// The usual case, which must be quick.
		if f.template == nil && f.field == "" && hasOwnPrompt(fields) && !hasChoicesToScore(fields) {
			return add(line, f.tidyOwn(fields))
		}
		name := f.entryList(fields)
		if name == "" {
			return addOne(line, fields)
		}
		list, position := fields.take(name), 0
		f.remark(fmt.Sprintf("each element of %q is a request.", name))
		for _, other := range fields {
			f.ignored = addNames(f.ignored, []string{other.name})
		}
		for element := range elements(list) {
			if err := addValue(line, element, addOne); err != nil {
				return fmt.Errorf("%s.%d: %w", name, position, err)
			}
			position++
		}
		return nil
	}
}

var errBlank = errors.New("the prompt is empty")

// entryLists are the fields in which one object may hold all of a file's entries.
var entryLists = []string{"data", "rows", "requests", "prompts", "questions", "examples"}

// entryList names the field that holds the entries, if this is such an object and not an entry itself.
func (f *finder) entryList(fields object) string {
	if hasOwnPrompt(fields) {
		return ""
	}
	for _, name := range entryLists {
		list := fields.get(name)
		if !isArray(list) || name == "data" && !isObject(member(list, "0")) {
			continue // texts under "data" are the turns of one conversation
		}
		isEntry := slices.ContainsFunc(f.namedPaths(), func(path string) bool {
			value, _ := lookUp(fields, path)
			return value != nil
		})
		others := slices.DeleteFunc(usualPaths(fields), func(path string) bool { return path == name })
		if !isEntry && len(others) == 0 {
			return name
		}
	}
	return ""
}

// ownPromptFields are those from which parseItem takes what the model is given.
var ownPromptFields = slices.Concat(promptFields, []string{"messages"}, conversationFields, []string{"body"})

func hasOwnPrompt(fields object) bool {
	return slices.ContainsFunc(ownPromptFields, func(name string) bool {
		value := fields.get(name)
		return value != nil && (name != "body" || isObject(value))
	})
}

func (f *finder) standardise(fields object) (object, error) {
	var prompt field
	var err error
	offered := findChoices(fields)
	f.showedChoices = false
	switch {
	case f.template != nil:
		prompt, err = f.fill(&fields)
	case f.field != "":
		prompt, err = f.takeNamed(&fields)
	case hasChoicesToScore(fields) && isText(fields.get("prompt")) && !offered.areLetteredIn(fields.get("prompt")):
		f.use("prompt")
		prompt, err = f.withChoices(scalar(fields.take("prompt")), &fields)
	case hasOwnPrompt(fields):
		err = f.fitAnswer(offered, field{value: new(slices.Clone(fields)).take(ownPromptFields...)}, &fields)
		return f.tidyOwn(fields), err
	case isBareQuestion(fields):
		f.use("question")
		fields[fields.index("question")].name = "prompt"
		return fields, nil
	default:
		prompt, err = f.takeUsual("", &fields)
	}
	if err == nil && !f.showedChoices {
		err = f.fitAnswer(offered, prompt, &fields)
	}
	if err != nil {
		return nil, err
	}
	f.ignore(&fields, ownPromptFields...)
	fields = append(fields, prompt)
	return fields, f.adoptOutputLength(fields)
}

func hasChoicesToScore(fields object) bool {
	return fields.get("answer") != nil && len(findChoices(fields).texts) > 1
}

// tidyOwn prepares an entry that has one of inferpair's own fields for its prompt.
func (f *finder) tidyOwn(fields object) object {
	if prompt := fields.get("prompt"); prompt != nil {
		if repeatsATurn(prompt, fields.get("messages")) {
			f.ignore(&fields, "prompt")
			f.use("messages")
		}
		return fields
	}
	if i := fields.index("messages"); i >= 0 && isShareGPT(fields[i].value) && fields.get("body") == nil {
		fields[i].name = "conversations"
	}
	for _, name := range conversationFields {
		if i := fields.index(name); i >= 0 && fields.get("messages") == nil {
			fields[i].value = f.withSpeakers(fields[i].value)
		}
	}
	return fields
}

// isBareQuestion reports whether an entry is a question with a checkable answer and nothing else to send, as in GSM8K.
func isBareQuestion(fields object) bool {
	has := func(name string) bool { return fields.get(name) != nil }
	if !has("question") || has("context") || has("passage") || has("body") || findChoices(fields).names != nil {
		return false
	}
	var probe item
	return probe.takeTask(new(slices.Clone(fields))) == nil && probe.Task != nil
}

func (f *finder) takeNamed(fields *object) (field, error) {
	value, within := lookUp(*fields, f.field)
	if value == nil {
		return field{}, fmt.Errorf("--prompt-field is %q, but the entry has only %s", f.field, listFields(*fields))
	}
	consume(fields, within)
	return f.promptOf(f.field, value, fields)
}

// consume removes the fields that went into a prompt, apart from those that also label the request.
func consume(fields *object, names ...string) {
	for _, name := range names {
		if !slices.Contains([]string{"id", "custom_id", "category", "subject"}, name) {
			fields.take(name)
		}
	}
}

// outputLengthFields are the names under which aiperf, genai-perf, vLLM and guidellm take the tokens to generate.
var outputLengthFields = []string{"output_length", "output_tokens", "output_tokens_count", "completion_tokens_count"}

// adoptOutputLength renames such a field in place, unless the entry has a limit under a name of inferpair's own.
func (f *finder) adoptOutputLength(fields object) error {
	for _, name := range outputLengthFields {
		i := fields.index(name)
		if i < 0 || takeMaxTokens(new(slices.Clone(fields))) != nil {
			continue
		}
		if _, err := parseCount(fields[i].value, 1, maxTokenCount); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		fields[i].name = "max_tokens"
		f.remark(strconv.Quote(name) + " gives the number of tokens to generate.")
	}
	return nil
}
