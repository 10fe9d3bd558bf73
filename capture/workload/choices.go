package workload

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

const (
	choiceLetters  = "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
	checkedLetters = 10 // the check "choice" knows A to J
)

var choiceFields = []string{"choices", "options"}

// choices are the answers that a multiple-choice question offers.
type choices struct {
	names   []string // of the fields that hold them; nil if the entry has none
	texts   []string // nil if those are no list of texts
	labels  []string // by which the entry's answer names them, if it has its own
	numeric bool     // they are JSON numbers, so that a number as the answer may be one of them
}

// findChoices reads a list as in MMLU, texts with labels as in ARC, an object of letters as in MedQA, or a field for
// each letter as in a table.
func findChoices(fields object) (found choices) {
	for _, name := range choiceFields {
		list := fields.get(name)
		if list == nil {
			continue
		}
		if found.names = []string{name}; isObject(list) && member(list, "text") == nil {
			letters, _ := parseObject(list) // An object that is refused has no letters.
			found.texts = letteredFields(letters, "").texts
			return found
		} else if isObject(list) {
			found.labels, _ = parseTexts(member(list, "label"))
			list = member(list, "text")
		}
		found.texts, _ = parseTexts(list)
		found.numeric = !isText(member(list, "0"))
		return found
	}
	for _, prefix := range []string{"", "choice_", "option_"} {
		if found = letteredFields(fields, prefix); found.areColumnsOfChoices(scalar(fields.get("answer"))) {
			return found
		}
	}
	return choices{}
}

// letteredFields reads the fields A, B, C and so on. A missing one is blank, so that the others keep their letters.
func letteredFields(fields object, prefix string) (found choices) {
	if !fields.has(prefix + "A") {
		return found
	}
	for i, letter := range choiceLetters[:checkedLetters] {
		if value := fields.get(prefix + string(letter)); value != nil {
			found.texts = append(append(found.texts, make([]string, i-len(found.texts))...), scalar(value))
			found.names, found.numeric = append(found.names, prefix+string(letter)), !isText(value)
		}
	}
	return found
}

// areColumnsOfChoices tells choices from other fields that are called a, b and c, such as the terms of a sum.
func (c choices) areColumnsOfChoices(answer string) bool {
	const fewest, fewestOfNumbers = 3, 4
	isWord := func(text string) bool { return !plainNumber.MatchString(text) }
	switch position, err := strconv.Atoi(answer); {
	case isLetter(answer), isWord(answer) && slices.Contains(c.texts, answer) && answer != "":
		return len(c.names) > 1
	case answer == "" || slices.ContainsFunc(c.texts, isWord):
		return len(c.names) >= fewest
	default:
		return len(c.names) >= fewestOfNumbers && err == nil && position >= 0 && position < len(c.texts)
	}
}

func isLetter(answer string) bool { return choiceLetter.MatchString(strings.ToUpper(answer)) }

// areLetteredIn says that a prompt has each choice after its letter, whatever the punctuation between them.
func (c choices) areLetteredIn(prompt []byte) bool {
	bare := func(text string) string {
		isFiller := func(r rune) bool { return unicode.IsSpace(r) || unicode.IsPunct(r) }
		return strings.Join(strings.FieldsFunc(text, isFiller), "")
	}
	text := bare(scalar(prompt))
	for i, choice := range c.texts {
		if i >= len(choiceLetters) || choice != "" && !strings.Contains(text, choiceLetters[i:i+1]+bare(choice)) {
			return false
		}
	}
	return len(c.texts) > 0
}

// withChoices adds an entry's choices to its question, in the layout that MMLU is usually asked in.
func (m *mapper) withChoices(question string, fields *object) (field, error) {
	offered := findChoices(*fields)
	if offered.names == nil || isBlank(fields.get(offered.names[0])) {
		return field{"prompt", quote(question)}, nil
	}
	lines, err := m.showChoices(offered, fields)
	m.notes.used.add(offered.names...)
	return field{"prompt", quote(question + "\n" + lines + "\nAnswer:")}, err
}

// showChoices takes the choices out of the entry as lettered lines, and turns its answer into their letter.
func (m *mapper) showChoices(offered choices, fields *object) (string, error) {
	if len(offered.texts) == 0 || len(offered.texts) > len(choiceLetters) {
		return "", fmt.Errorf("%s: want an array of up to %d texts, found %s: "+
			"set out the question with --prompt-template", offered.names[0], len(choiceLetters),
			excerpt(fields.get(offered.names[0])))
	}
	m.showedChoices = true
	fields.take(offered.names...)
	lines := make([]string, len(offered.texts))
	for i, text := range offered.texts {
		lines[i] = choiceLetters[i:i+1] + ". " + text
	}
	return strings.Join(lines, "\n"), m.letterAnswer(offered, fields)
}

// letterAnswer replaces the entry's answer by the letter of the choice that it means.
func (m *mapper) letterAnswer(offered choices, fields *object) error {
	given := fields.first("answer", "answerKey")
	name, value := given.name, given.value
	if value == nil || fields.has("expected") {
		return nil
	}
	// The answer may be a choice's text, or stand for a position. Where it could be either, neither is assumed.
	answer, position := scalar(value), -1
	byText := slices.Index(offered.texts, answer)
	number, err := strconv.Atoi(strings.TrimSuffix(answer, ".0"))
	switch {
	case slices.Contains(offered.labels, answer):
		position, byText = slices.Index(offered.labels, answer), -1
	case isLetter(answer):
		position = strings.Index(choiceLetters[:min(len(offered.texts), checkedLetters)],
			strings.ToUpper(strings.Trim(answer, "()")))
	case err != nil:
	case number >= len(offered.texts) && byText < 0:
		return fmt.Errorf("the answer %d is past the last of %d choices, if they count from 0: "+
			"write the answers as letters", number, len(offered.texts))
	case number < len(offered.texts):
		if position = number; !isText(value) && !offered.numeric {
			byText = -1 // as in MMLU, whose choices are texts even where they spell numbers
		}
		m.notes.remark(`a number in "answer" is the position of the right choice, where 0 is A.`)
	}
	switch {
	case position >= 0 && byText >= 0 && position != byText:
		m.notes.remark("an answer that could be either a choice's text or its position is not scored: " +
			`write it as "expected", with the letter.`)
		position = -1
	case position < 0:
		position = byText
	}
	if position < 0 || position >= checkedLetters {
		m.ignore(fields, name)
		return nil
	}
	(*fields)[fields.index(name)] = field{"answer", quote(choiceLetters[position : position+1])}
	return nil
}

// fitAnswer is for a prompt to which inferpair did not add the choices. The answer is then scored only if the prompt
// already shows them under their letters.
func (m *mapper) fitAnswer(offered choices, prompt field, fields *object) error {
	if offered.areLetteredIn(prompt.value) {
		return m.letterAnswer(offered, fields)
	}
	if len(offered.texts) > 0 && fields.has("answer") && !fields.has("expected") {
		m.ignore(fields, "answer")
		m.notes.remark("the prompts do not show the choices under their letters, so their answers are not scored.")
	}
	return nil
}
