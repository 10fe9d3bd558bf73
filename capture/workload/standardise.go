package workload

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// standardise rewrites an entry of a data set or of another tool's file into the fields that parseItem reads. It
// returns nil for an entry that only repeats another.
func (m *mapper) standardise(fields object) (_ object, err error) {
	if isEvalSample(fields) {
		if fields, err = m.liftEvalSample(fields); fields == nil {
			return nil, err
		}
	}
	m.adoptAnswer(fields)
	if fields, err = m.settlePrompt(fields); err != nil {
		return nil, err
	}
	return fields, m.adoptOutputLength(fields)
}

// namedPaths are the paths that --prompt-field or --prompt-template names.
func (m *mapper) namedPaths() []string {
	if m.template != nil {
		return m.template.paths
	} else if m.source.PromptField != "" {
		return []string{m.source.PromptField}
	}
	return nil
}

// ignore removes fields that would otherwise be given a meaning, and notes them.
func (m *mapper) ignore(fields *object, names ...string) {
	for _, name := range names {
		if fields.take(name) != nil {
			m.notes.setAside.add(name)
		}
	}
}

var errBlank = errors.New("the prompt is empty")

// entryLists are the fields in which one object may hold all of a file's entries.
var entryLists = []string{"data", "rows", "requests", "prompts", "questions", "examples"}

// entryList names the field in which an object holds a list of entries. It is empty if the object is an entry itself.
func (m *mapper) entryList(fields object) string {
	if hasOwnPrompt(fields) {
		return ""
	}
	for _, name := range entryLists {
		list := fields.get(name)
		if !isArray(list) || name == "data" && !isObject(member(list, "0")) {
			continue // Texts under "data" are the turns of one conversation.
		}
		isEntry := slices.ContainsFunc(m.namedPaths(), func(path string) bool {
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

// settlePrompt finds the prompt, and leaves it under one of ownPromptFields.
func (m *mapper) settlePrompt(fields object) (object, error) {
	if m.namedPaths() == nil && hasOwnPrompt(fields) && !hasChoicesToScore(fields) {
		return m.tidyOwn(fields), nil
	}
	var prompt field
	var err error
	offered := findChoices(fields)
	m.showedChoices = false
	switch {
	case m.template != nil:
		prompt, err = m.fill(&fields)
	case m.source.PromptField != "":
		prompt, err = m.takeNamed(&fields)
	case hasChoicesToScore(fields) && isText(fields.get("prompt")) && !offered.areLetteredIn(fields.get("prompt")):
		m.notes.used.add("prompt")
		prompt, err = m.withChoices(scalar(fields.take("prompt")), &fields)
	case hasOwnPrompt(fields):
		err = m.fitAnswer(offered, field{value: fields.get(ownPromptFields...)}, &fields)
		return m.tidyOwn(fields), err
	default:
		prompt, err = m.takeUsual("", &fields)
	}
	if err == nil && !m.showedChoices {
		err = m.fitAnswer(offered, prompt, &fields)
	}
	if err != nil {
		return nil, err
	}
	m.ignore(&fields, ownPromptFields...)
	return append(fields, prompt), nil
}

func hasChoicesToScore(fields object) bool {
	return fields.has("answer") && len(findChoices(fields).texts) > 1
}

// tidyOwn prepares an entry that has one of inferpair's own fields for its prompt.
func (m *mapper) tidyOwn(fields object) object {
	if prompt := fields.get("prompt"); prompt != nil {
		if repeatsATurn(prompt, fields.get("messages")) {
			m.ignore(&fields, "prompt")
			m.notes.used.add("messages")
		}
		return fields
	}
	if isShareGPT(fields.get("messages")) && !fields.has("body") {
		fields.rename("messages", "conversations")
	}
	for _, name := range conversationFields {
		if i := fields.index(name); i >= 0 && !fields.has("messages") {
			fields[i].value = m.withSpeakers(fields[i].value)
		}
	}
	return fields
}

// answerFields are other names that data sets and evaluation tools give to the right answer.
var answerFields = strings.Fields("expected_answer correct_answer final_answer gold_answer ground_truth ideal target")

// adoptAnswer renames such a field to "answer", if it can be checked. In a data set of "text" such a field is a class
// label, and is left alone because the prompt does not ask the model for it.
func (m *mapper) adoptAnswer(fields object) {
	for _, name := range answerFields {
		if !fields.has(name) || fields.has("answer", "expected", "text") || slices.Contains(m.namedPaths(), name) {
			continue
		}
		final := finalAnswer(scalar(fields.get(name)))
		if plainNumber.MatchString(final) || localNumber.MatchString(final) || choiceLetter.MatchString(final) ||
			fields.has("check") {
			fields.rename(name, "answer")
			m.notes.remark(strconv.Quote(name) + " gives the right answer.")
		}
	}
}

func (m *mapper) takeNamed(fields *object) (field, error) {
	value, within := lookUp(*fields, m.source.PromptField)
	if value == nil {
		return field{}, fmt.Errorf("--prompt-field is %q, but the entry has only %s",
			m.source.PromptField, listFields(*fields))
	}
	consume(fields, within)
	return m.promptOf(m.source.PromptField, value, fields)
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

// adoptOutputLength renames such a field to "max_tokens", unless the entry has a limit under one of inferpair's names.
func (m *mapper) adoptOutputLength(fields object) error {
	length := fields.first(outputLengthFields...)
	if length.value == nil || fields.has(maxTokensFields...) {
		return nil
	}
	if _, err := parseCount(length.value, 1, maxTokenCount); err != nil {
		return fmt.Errorf("%s: %w", length.name, err)
	}
	fields.rename(length.name, "max_tokens")
	m.notes.remark(strconv.Quote(length.name) + " gives the number of tokens to generate.")
	return nil
}
