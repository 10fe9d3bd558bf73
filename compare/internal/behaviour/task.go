package behaviour

import (
	"encoding/json"
	"math"
	"reflect"
	"regexp"
	"strconv"
	"strings"

	"github.com/inferpair/inferpair/capture/record"
)

var (
	numberInText = regexp.MustCompile(`(?:^|[^\w.])([-−]?)\$?(\d{1,3}(?:,\d{3})+(?:\.\d+)?|\d+(?:\.\d+)?)`)
	finalMark    = regexp.MustCompile(`####|\\boxed\{`)
	statedChoice = regexp.MustCompile(`(?i:answer(?: is|:)|\\boxed\{)[\s:*(]*([A-J])\b`)
	// "A" and "I" before a word are more likely English than a choice.
	loneChoice = regexp.MustCompile(`\b(?:([B-HJ])\b|([AI])(?:[^\w' ]|$| [^a-z]| is\b))`)
)

// solves reports whether the content of an answer is the right one. Nothing in it is ever run.
func solves(task *record.Task, content string) bool {
	switch task.Check {
	case record.CheckExact:
		return strings.TrimSpace(content) == strings.TrimSpace(task.Expected)
	case record.CheckContains:
		return strings.Contains(content, task.Expected)
	case record.CheckRegex:
		matched, _ := regexp.MatchString(task.Expected, content) // the workload's reader refuses a wrong pattern
		return matched
	case record.CheckNumber:
		want, err := strconv.ParseFloat(task.Expected, 64)
		return err == nil && math.Abs(finalNumber(content)-want) <= 1e-12*math.Abs(want)
	case record.CheckChoice:
		return chosenLetter(content) == task.Expected
	case record.CheckJSON:
		want, valid := firstJSON(task.Expected)
		if from := strings.IndexAny(content, "{["); from >= 0 {
			content = content[from:]
		}
		got, found := firstJSON(content)
		return valid && found && reflect.DeepEqual(got, want)
	}
	return false
}

// finalNumber is the first after a mark such as "####", or else the last. It is NaN if there is none.
func finalNumber(content string) float64 {
	marks := finalMark.FindAllStringIndex(content, -1)
	numbers := numberInText.FindAllStringSubmatch(content, -1)
	if len(marks) > 0 {
		numbers = numberInText.FindAllStringSubmatch(content[marks[len(marks)-1][1]:], 1)
	}
	if len(numbers) == 0 {
		return math.NaN()
	}
	last := numbers[len(numbers)-1]
	value, _ := strconv.ParseFloat(strings.ReplaceAll(last[2], ",", ""), 64) // too large a one is infinite
	if last[1] != "" {
		return -value
	}
	return value
}

// chosenLetter is the last that is called the answer, or else the first that stands alone.
func chosenLetter(content string) string {
	if stated := statedChoice.FindAllStringSubmatch(content, -1); len(stated) > 0 {
		return stated[len(stated)-1][1]
	} else if lone := loneChoice.FindStringSubmatch(strings.TrimSpace(content)); lone != nil {
		return lone[1] + lone[2]
	}
	return ""
}

func firstJSON(text string) (value any, found bool) {
	err := json.NewDecoder(strings.NewReader(text)).Decode(&value)
	return value, err == nil
}
