package workload

import (
	"fmt"
	"strings"
)

// A turn is one message of a chat.
type turn struct{ role, text string }

func encodeTurns(turns ...turn) []byte {
	var messages [][]byte
	for _, t := range turns {
		messages = append(messages, object{{"role", quote(t.role)}, {"content", quote(t.text)}}.encode())
	}
	return encodeArray(messages)
}

var conversationFields = []string{"conversations", "conversation"}

// takeConversation reads a ShareGPT conversation, if the entry is one. A single human turn stays a plain prompt, as
// stored baselines have it. The request is left without a prompt if no human speaks.
func (it *item) takeConversation(fields *object) error {
	if it.conversation = fields.has(conversationFields...) && !fields.has("prompt", "messages"); !it.conversation {
		return nil
	}
	system, _ := parseText(fields.get(systemFields...)) // A value that is no text is left for checkUnused.
	turns, err := parseConversation(system, fields.take(conversationFields...))
	if len(turns) == 1 {
		it.Prompt = turns[0].text
	} else if len(turns) > 1 {
		it.Messages = encodeTurns(turns...)
	}
	if system != "" {
		fields.take(systemFields...)
	}
	return err
}

// parseConversation gives the turns up to the last human one. They alternate from the user after any system prompt,
// since many templates take no other.
func parseConversation(system string, value []byte) (turns []turn, err error) {
	if !isArray(value) {
		return nil, fmt.Errorf("conversations: want an array of turns, found %s", excerpt(value))
	}
	if system != "" {
		turns = append(turns, turn{"system", system})
	}
	asked := 0 // the turns up to the last human one
	for element := range elements(value) {
		next, err := parseTurn(element)
		switch empty, begun := strings.TrimSpace(next.text) == "", asked > 0; {
		case err != nil:
			return nil, fmt.Errorf("conversations: %w", err)
		case next.role == "user" && empty, begun && (next.role == "tool" || next.role == "system"):
			return turns[:asked], nil // What follows would make no sense without this turn.
		case empty, !begun && (next.role == "assistant" || next.role == "tool"):
		case len(turns) > 0 && turns[len(turns)-1].role == next.role:
			turns[len(turns)-1].text += "\n\n" + next.text
		default:
			if turns = append(turns, next); next.role == "user" {
				asked = len(turns)
			}
		}
	}
	return turns[:asked], nil
}

func parseTurn(element []byte) (turn, error) {
	fields, err := parseObject(element)
	if err != nil {
		return turn{}, err
	}
	speaker, speakerErr := parseText(fields.take("from", "role"))
	text, textErr := parseText(fields.take("value", "content"))
	if speakerErr != nil || textErr != nil || speaker == "" {
		return turn{}, fmt.Errorf(`want turns with the texts "from" and "value", found %s`, excerpt(element))
	}
	switch strings.ToLower(strings.TrimSpace(speaker)) {
	case "human", "user":
		return turn{"user", text}, nil
	case "system":
		return turn{"system", text}, nil
	case "gpt", "chatgpt", "assistant", "bing", "bard", "model":
		return turn{"assistant", text}, nil
	case "tool", "function_call", "observation":
		return turn{"tool", text}, nil
	}
	return turn{}, fmt.Errorf(`cannot tell who %.40q is: call the speakers "human", "gpt" and "system"`, speaker)
}

// takeSystem puts a system prompt that stands in a field of its own before a text prompt or a chat without one.
func (it *item) takeSystem(fields *object) {
	system, err := parseText(fields.get(systemFields...))
	if err != nil || system == "" || len(it.PromptIDs) > 0 ||
		strings.HasPrefix(string(it.Messages), `[{"role":"system"`) {
		return // The field is left for checkUnused.
	}
	it.becomeChat()
	fields.take(systemFields...)
	first := encodeTurns(turn{"system", system})
	it.Messages = append(append(first[:len(first)-1], ','), it.Messages[1:]...)
}

var systemFields = []string{"system", "system_prompt"}

// becomeChat makes a text prompt the user's only turn.
func (it *item) becomeChat() {
	if it.Prompt != "" {
		it.Messages, it.Prompt = encodeTurns(turn{"user", it.Prompt}), ""
	}
}
