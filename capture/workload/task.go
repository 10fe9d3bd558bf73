package workload

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/inferpair/inferpair/capture/record"
)

var (
	plainNumber  = regexp.MustCompile(`^[-+]?(\d+|\d{1,3}(,\d{3})+)(\.\d+)?$`)
	choiceLetter = regexp.MustCompile(`^\(?[A-J]\)?$`)
)

// takeTask reads the right answer to a request, if the entry has one. In many data sets "answer" is a whole reply,
// which no check could match, so that counts only if it is a number or a letter, or if a check is named.
func (it *item) takeTask(fields *object) error {
	check, err := parseName(fields.get("check"))
	answer := fields.first("expected", "answer")
	name, value := answer.name, answer.value
	if value == nil {
		return nil
	} else if err != nil {
		return fmt.Errorf("check: %w", err)
	}
	task := record.Task{Expected: expectedText(value)}
	usual := record.CheckContains
	switch final := finalAnswer(task.Expected); {
	case plainNumber.MatchString(final):
		usual = record.CheckNumber
	case choiceLetter.MatchString(final):
		usual = record.CheckChoice
	case name == "answer" && check == "":
		return nil
	case isObject(value) || isArray(value):
		usual = record.CheckJSON
	}
	task.Check = cmp.Or(record.TaskCheck(strings.ToLower(check)), usual)
	if err := settleExpected(&task); err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	fields.take(name, "check")
	if task.Category, err = parseName(fields.take("category", "subject")); err != nil {
		return fmt.Errorf("category: %w", err)
	}
	it.Task = &task
	return nil
}

func expectedText(value []byte) string {
	if text, err := parseText(value); err == nil {
		return text
	}
	return string(canonical(value))
}

// finalAnswer drops the working that GSM8K puts before "####".
func finalAnswer(text string) string {
	if at := strings.LastIndex(text, "####"); at >= 0 {
		text = text[at+len("####"):]
	}
	return strings.TrimSpace(text)
}

// settleExpected brings an answer into the form that its check compares, or says why no answer could ever match it.
func settleExpected(task *record.Task) error {
	final, shown := finalAnswer(task.Expected), excerpt([]byte(task.Expected))
	if strings.TrimSpace(task.Expected) == "" {
		return errors.New("it is empty: write the right answer or remove the field")
	}
	switch task.Check {
	case record.CheckExact, record.CheckContains:
	case record.CheckNumber:
		if task.Expected = strings.ReplaceAll(final, ",", ""); !plainNumber.MatchString(final) {
			return fmt.Errorf("the check \"number\" needs one in plain digits, such as -12.5, found %s", shown)
		}
	case record.CheckChoice:
		if task.Expected = strings.ToUpper(strings.Trim(final, "()")); !choiceLetter.MatchString(task.Expected) {
			return fmt.Errorf("the check \"choice\" needs a letter from A to J, found %s", shown)
		}
	case record.CheckRegex:
		if _, err := regexp.Compile(task.Expected); err != nil {
			return fmt.Errorf("the check \"regex\" needs a pattern in RE2's syntax, found %s", shown)
		}
	case record.CheckJSON:
		if !json.Valid([]byte(task.Expected)) {
			return fmt.Errorf("the check \"json\" needs valid JSON, found %s", shown)
		}
	default:
		return fmt.Errorf("there is no check %.40q: choose exact, contains, regex, number, choice or json", task.Check)
	}
	return nil
}
