package workload

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

const (
	choiceLetters   = "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
	checkedLetters  = 10 // the check "choice" knows A to J
	fewestAsColumns = 3  // with fewer, "a" and "b" are as likely to be the terms of a sum
)

var choiceFields = []string{"choices", "options"}

// choices are the answers that a multiple-choice question offers.
type choices struct {
	names  []string // of the fields that hold them; nil if the entry has none
	texts  []string // nil if those are no list of texts
	labels []string // by which the entry's answer names them, if it has its own
}

// findChoices reads a list as in MMLU, texts with labels as in ARC, or a field for each letter as in a table.
func findChoices(fields object) (found choices) {
	for _, name := range choiceFields {
		list := fields.get(name)
		if list == nil {
			continue
		}
		if found.names = []string{name}; isObject(list) {
			found.labels, _ = parseTexts(member(list, "label"))
			list = member(list, "text")
		}
		found.texts, _ = parseTexts(list)
		return found
	}
	if answer := fields.get("answer"); answer != nil && !choiceLetter.MatchString(scalar(answer)) {
		return choices{}
	}
	for _, prefix := range []string{"", "choice_"} {
		for _, letter := range choiceLetters[:checkedLetters] {
			name := prefix + string(letter)
			value := fields.get(name)
			if value == nil {
				break
			}
			found.names, found.texts = append(found.names, name), append(found.texts, scalar(value))
		}
		if len(found.names) >= fewestAsColumns {
			return found
		}
		found = choices{}
	}
	return found
}

// withChoices adds an entry's choices to its question, in the layout that MMLU is usually asked in.
func (f *finder) withChoices(question string, fields *object) (field, error) {
	offered := findChoices(*fields)
	if offered.names == nil || isBlank(fields.get(offered.names[0])) {
		return field{"prompt", quote(question)}, nil
	}
	lines, err := f.showChoices(offered, fields)
	f.use(offered.names...)
	return field{"prompt", quote(question + "\n" + lines + "\nAnswer:")}, err
}

// showChoices takes the choices out of the entry as lettered lines, and turns its answer into their letter.
func (f *finder) showChoices(offered choices, fields *object) (string, error) {
	if len(offered.texts) == 0 || len(offered.texts) > len(choiceLetters) {
		return "", fmt.Errorf("%s: want an array of up to %d texts, found %s: "+
			"set out the question with --prompt-template", offered.names[0], len(choiceLetters),
			excerpt(fields.get(offered.names[0])))
	}
	fields.take(offered.names...)
	lines := make([]string, len(offered.texts))
	for i, text := range offered.texts {
		lines[i] = choiceLetters[i:i+1] + ". " + text
	}
	return strings.Join(lines, "\n"), f.letterAnswer(offered, fields)
}

func (f *finder) letterAnswer(offered choices, fields *object) error {
	name := "answer"
	if fields.get(name) == nil {
		name = "answerKey"
	}
	value := fields.get(name)
	if value == nil || fields.get("expected") != nil {
		return nil
	}
	answer, position := scalar(value), -1
	number, err := strconv.Atoi(strings.TrimSuffix(answer, ".0"))
	switch {
	case slices.Contains(offered.labels, answer):
		position = slices.Index(offered.labels, answer)
	case choiceLetter.MatchString(answer):
		position = strings.Index(choiceLetters, strings.Trim(answer, "()"))
	case err != nil:
		position = slices.Index(offered.texts, answer)
	case isText(value) && slices.Contains(offered.texts, answer):
		f.remark("an answer that could be either a choice's text or its position is not scored: write it as a letter.")
	case number >= len(offered.texts):
		return fmt.Errorf("the answer %d is past the last of %d choices, if they count from 0: "+
			"write the answers as letters", number, len(offered.texts))
	default:
		position = number
		f.remark(`a number in "answer" is the position of the right choice, where 0 is A.`)
	}
	if position < 0 || position >= min(len(offered.texts), checkedLetters) {
		f.ignore(fields, name)
		return nil
	}
	(*fields)[fields.index(name)] = field{"answer", quote(choiceLetters[position : position+1])}
	return nil
}

// withholdPosition keeps an answer that counts choices from being checked as a number, if the prompt lacks their
// letters.
func (f *finder) withholdPosition(fields *object) {
	hasChoices := slices.ContainsFunc(choiceFields, func(name string) bool { return !isBlank(fields.get(name)) })
	if hasChoices && plainNumber.MatchString(scalar(fields.get("answer"))) {
		f.ignore(fields, "answer")
	}
}
