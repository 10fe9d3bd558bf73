package workload

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// A finder rewrites the entries of data sets and of other tools' files into the fields that parseItem reads. It keeps
// track of what it chose, since the user has to be told.
type finder struct {
	field    string    // the path that the user has named, if any
	template *template // or the template

	used    []string // the paths that prompts were taken from
	ignored []string
	remarks []string

	showedChoices bool   // in the prompt of the entry in hand
	evalFilter    string // the first that lm-eval names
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
	addOne := func(line int, fields object) (err error) {
		if isEvalSample(fields) {
			if fields, err = f.liftEvalSample(fields); fields == nil {
				return err
			}
		}
		f.adoptAnswer(fields)
		fields, err = f.standardise(fields)
		if errors.Is(err, errBlank) {
			f.remark("entries whose prompt is empty were skipped.")
			return nil
		} else if err = cmp.Or(err, f.adoptOutputLength(fields)); err != nil {
			return err
		}
		return add(line, fields)
	}
	return func(line int, fields object) error {
		name := f.entryList(fields)
		if name == "" {
			return addOne(line, fields)
		}
		list, position := fields.take(name), 0
		f.remark(fmt.Sprintf("each element of %q is a request.", name))
		var shared object
		for _, other := range fields {
			if shapesRequests(other) {
				shared = append(shared, other)
			} else {
				f.ignored = addNames(f.ignored, []string{other.name})
			}
		}
		addWithShared := func(line int, entry object) error { return addOne(line, entry.withDefaults(shared)) }
		for element := range elements(list) {
			if err := addValue(line, element, addWithShared); err != nil {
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
	if f.namedPaths() == nil && hasOwnPrompt(fields) && !hasChoicesToScore(fields) {
		return f.tidyOwn(fields), nil // the usual case, which must be quick
	}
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
	return append(fields, prompt), nil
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

// answerFields are other names that data sets and evaluation tools give to the right answer.
var answerFields = strings.Fields("expected_answer correct_answer final_answer gold_answer ground_truth ideal target")

// adoptAnswer renames such a field in place, if a check could match it. Beside "text" it is the label of a class, which
// the model was never asked for.
func (f *finder) adoptAnswer(fields object) {
	for _, name := range answerFields {
		i := fields.index(name)
		if i < 0 || fields.get("answer") != nil || fields.get("expected") != nil || fields.get("text") != nil ||
			slices.Contains(f.namedPaths(), name) {
			continue
		}
		final := finalAnswer(scalar(fields[i].value))
		if plainNumber.MatchString(final) || localNumber.MatchString(final) || choiceLetter.MatchString(final) ||
			fields.get("check") != nil {
			fields[i].name = "answer"
			f.remark(strconv.Quote(name) + " gives the right answer.")
		}
	}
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

// outputLengthFields are the names under which other benchmark and evaluation tools take the tokens to generate.
var outputLengthFields = strings.Fields(`output_length output_tokens output_tokens_count completion_tokens_count
	output_len expected_output_len max_output_tokens max_gen_toks num_predict`)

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
