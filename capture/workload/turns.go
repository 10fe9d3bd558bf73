package workload

import (
	"cmp"
	"slices"
)

// isShareGPT is true of an array of turns that name their speakers in "from".
func isShareGPT(turns []byte) bool {
	first := member(turns, "0")
	return member(first, "from") != nil && member(first, "role") == nil
}

// userAlone is true of an array of OpenAI messages in which nobody else speaks.
func userAlone(messages []byte) bool {
	byAnother := func(message []byte) bool { return scalar(member(message, "role")) != "user" }
	return !slices.ContainsFunc(slices.Collect(elements(messages)), byAnother)
}

// repeatsATurn says that a prompt is only a copy of one of the messages beside it, as in UltraChat.
func repeatsATurn(prompt, messages []byte) bool {
	if messages == nil || !isText(prompt) {
		return false
	}
	text := scalar(prompt)
	for message := range elements(messages) {
		if content := member(message, "content"); isText(content) && scalar(content) == text {
			return true
		}
	}
	return false
}

// withSpeakers gives speakers to a conversation that names none, as those of UltraChat and SGLang do not. It returns
// any other value as it is.
func (m *mapper) withSpeakers(turns []byte) []byte {
	var named []turn
	for element := range elements(turns) {
		if isObject(element) {
			fields, _ := parseObject(element) // An object that is refused has no text.
			if fields.has("from", "role") {
				return turns
			}
			element = fields.take("content", "value")
		}
		text, err := parseText(element)
		if element == nil || err != nil {
			return turns
		}
		named = append(named, turn{[]string{"user", "assistant"}[len(named)%2], text})
	}
	if named == nil {
		return turns
	}
	m.notes.remark("the turns name no speakers, so they are taken to alternate between the user and the assistant.")
	return encodeTurns(named...)
}

const upToLastHuman = "each conversation is sent up to its last human turn."

// chatOf reads turns as those of a ShareGPT conversation.
func (m *mapper) chatOf(value []byte) (field, error) {
	turns, err := parseConversation("", value)
	if m.notes.remark(upToLastHuman); len(turns) == 0 {
		return field{}, cmp.Or(err, errBlank)
	}
	return field{"messages", encodeTurns(turns...)}, nil
}
