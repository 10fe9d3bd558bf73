package workload

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
)

var promptFields = []string{"prompt", "prompt_ids", "prompt_token_ids"}

// takePrompt reads the one field that says what the model is given.
func (it *item) takePrompt(fields *object) error {
	var given object
	for _, name := range append([]string{"messages"}, promptFields...) {
		if value := fields.take(name); value != nil {
			given = append(given, field{name, value})
		}
	}
	switch {
	case len(given) == 0:
		return fmt.Errorf("the body has no prompt or messages, only %s: name its text \"prompt\", "+
			"or give its path, such as body.input, with --prompt-field", listFields(*fields))
	case len(given) > 1:
		return fmt.Errorf("the request has both %s and %s: keep one, or choose with --prompt-field",
			given[0].name, given[1].name)
	}
	set := it.setPrompt
	if given[0].name == "messages" {
		set = it.setMessages
	}
	if err := set(given[0].value); err != nil {
		return fmt.Errorf("%s: %w", given[0].name, err)
	}
	return nil
}

// setPrompt reads text or token ids, either of them also as a batch of one.
func (it *item) setPrompt(value []byte) error {
	var first, second []byte
	if isArray(value) {
		next := children(value)
		first, second = next(), next()
	}
	switch {
	case string(value) == `""`, isArray(value) && first == nil:
		return errors.New("it is empty: write one or remove the request")
	case isText(value):
		it.Prompt = unquote(value)
		return nil
	case !isArray(value), isArray(first) && isArray(member(first, "0")):
		return fmt.Errorf("want text or an array of token ids, found %s", excerpt(value))
	case isObject(first):
		return it.setMessages(value)
	case !isText(first) && !isArray(first):
		return it.setTokenIDs(value)
	case second != nil:
		return fmt.Errorf("it is a batch of prompts, the first being %s: give each its own request, "+
			"and write token ids as bare numbers", excerpt(first))
	}
	return it.setPrompt(first)
}

func (it *item) setTokenIDs(array []byte) error {
	for text := range elements(array) {
		id, err := strconv.ParseUint(strings.TrimSuffix(string(text), ".0"), 10, 31)
		if err != nil {
			return fmt.Errorf("token id number %d is not a whole number from 0 to %d: %s",
				len(it.PromptIDs)+1, math.MaxInt32, excerpt(text))
		}
		it.PromptIDs = append(it.PromptIDs, int32(id))
	}
	return nil
}

// setMessages keeps a chat, with the role first in each message so that the order of fields does not matter.
func (it *item) setMessages(value []byte) error {
	var messages [][]byte
	for element := range elements(value) {
		message, err := parseObject(element)
		if err != nil {
			return fmt.Errorf("message %d: %w", len(messages)+1, err)
		}
		role, content := message.take("role"), message.take("content")
		if len(role) <= len(`""`) || !isText(role) {
			return fmt.Errorf("message %d has no role: give each a role and a content", len(messages)+1)
		}
		if content == nil && len(message) == 0 {
			return fmt.Errorf("message %d has no content: give each a role and a content", len(messages)+1)
		}
		if content == nil {
			content = []byte("null") // a turn that only calls tools
		}
		if len(message) > maxFields-2 {
			return fmt.Errorf("message %d has over %d fields, which is the limit", len(messages)+1, maxFields)
		}
		messages = append(messages, append(object{{"role", role}, {"content", content}}, message.sorted()...).encode())
	}
	if len(messages) == 0 {
		return fmt.Errorf("want an array of at least one message, found %s", excerpt(value))
	}
	it.Messages = canonical(encodeArray(messages))
	return nil
}
