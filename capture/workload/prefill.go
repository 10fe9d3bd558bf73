package workload

import (
	"slices"
	"strings"
)

// prefillField marks a chat whose last turn is the beginning of the answer, which the model is to continue.
const prefillField = "prefill"

func spokenBy(message []byte, role string) bool {
	return strings.EqualFold(scalar(member(message, "role")), role)
}

func endsWithAssistant(messages []byte) bool {
	var last []byte
	for last = range elements(messages) {
	}
	return spokenBy(last, "assistant")
}

func isOn(value []byte) bool {
	on, _ := parseSwitch(value) // A value that is no switch counts as off.
	return on != nil && *on
}

// dropAnswer removes the assistant's turns from the end of a chat, unless the entry marks them as a prefill. In a
// training file they are a finished answer, after which a server would write nothing or begin another turn.
func (it *item) dropAnswer(fields, extra *object, keepPrefill bool) {
	if !endsWithAssistant(it.Messages) {
		return
	}
	if isOn(fields.get("continue_final_message")) {
		for _, name := range []string{"continue_final_message", "add_generation_prompt"} {
			if value := fields.take(name); value != nil {
				*extra = append(*extra, field{name, value})
			}
		}
	}
	if isOn(fields.get(prefillField)) {
		fields.take(prefillField)
		return
	} else if keepPrefill || isOn(extra.get("continue_final_message")) {
		return
	}
	messages := slices.Collect(elements(it.Messages))
	for len(messages) > 0 && spokenBy(messages[len(messages)-1], "assistant") {
		messages = messages[:len(messages)-1]
	}
	// Where nothing has been asked, the turn can only be meant as a beginning.
	if slices.ContainsFunc(messages, func(message []byte) bool { return !spokenBy(message, "system") }) {
		it.Messages, it.droppedAnswer = encodeArray(messages), true
	}
}
