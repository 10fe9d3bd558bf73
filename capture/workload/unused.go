package workload

import (
	"bytes"
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// An unusedKind is a kind of field that inferpair does not read, but that would change the request, so the entry has to
// be refused. Any other unread field is taken for a label of the data set, and ignored.
type unusedKind struct {
	names    *regexp.Regexp
	harmless *regexp.Regexp // matches the JSON values that ask for nothing
	advice   string
}

func wholly(pattern string) *regexp.Regexp { return regexp.MustCompile(`^(?i:` + pattern + `)$`) }

// fieldNames matches fields' names, in camel case too.
func fieldNames(pattern string) *regexp.Regexp {
	return wholly(strings.ReplaceAll(pattern, "_", "(?:_?)"))
}

const nothing = `""|"?(\[\s*\]|\{\s*\}|none|null|nan|0|0\.0)"?`

var (
	media = unusedKind{
		fieldNames(`((decoded|input|query|question|num)_?)?(image|img|picture|photo|screenshot|audio|video)s?` +
			`(_?(\d+|url|path|file|file_?name|name|base64|b64|data|bytes)s?)?|multi_modal_data`),
		wholly(nothing + `|"?(false|no)"?`),
		`inferpair sends no audio or video from a field of their own, and images only from one such as "image": ` +
			"remove it to go on without them",
	}
	adapter = unusedKind{
		fieldNames(`(lora|adapter)s?(_(name|path|id|request|adapter)s?)?`), wholly(nothing + `|"?(false|no)"?`),
		`inferpair does not choose an adapter by it: give the adapter's name in "model"`,
	}
	serverSetting = unusedKind{
		fieldNames(`(sampling|generation|gen)_(params|parameters|config|kwargs)|extra_body|function_call|grammar|` +
			`json_schema|guided_\w+|structured_outputs|stop_(sequence|string|word|token)s?|until|bad_words|` +
			`chat_template|think|enable_thinking|add_special_tokens|involved_classes`),
		wholly(nothing + `|"?[\d.]+"?`),
		`it is not read here: write it as "max_tokens", "stop", "sampling" or "tools", ` +
			`put it in "extra" for the server, or remove it`,
	}
	// These names are common, so they are settings only if they hold an object, as they do for TGI and Ollama.
	settingsObject = unusedKind{wholly(`parameters|options`), wholly(nothing + `|(?s:[^{].*)`), serverSetting.advice}
	// One word under such a name, as in "context": "finance", is a label.
	promptPart = unusedKind{
		fieldNames(`contexts?|ctxs|(flores_)?passages?|paragraphs?|documents|article|story|(chat_)?history|choices|options|` +
			`instructions?|system(_prompt|_message)?`),
		wholly(nothing + `|"?[\w.-]{1,40}"?`),
		"the prompt does not hold it: join the parts with --prompt-template, or leave it out by naming the " +
			"prompt's field with --prompt-field",
	}
	// These are no labels, however short: an input, and choices that each have a field of their own.
	promptInput = unusedKind{
		fieldNames(`input|(op|option_|answer_)[a-e]|(option_|mc_answer)\d`), wholly(nothing), promptPart.advice,
	}
	lengthInCamelCase = unusedKind{wholly(`max(new|output|completion)?tokens`), wholly(nothing), serverSetting.advice}
)

// refuseUnused fails at the first of the fields that is of one of the kinds.
func refuseUnused(fields object, kinds ...unusedKind) error {
	for _, f := range fields {
		for _, kind := range kinds {
			if kind.names.MatchString(f.name) && !kind.harmless.Match(f.value) {
				return fmt.Errorf("the field %.40q holds %s, but %s", f.name, excerpt(f.value), kind.advice)
			}
		}
	}
	return nil
}

// checkUnused is given the fields that nothing has read. Where the user or a body has settled what the prompt is, other
// texts beside it are left out on purpose.
func (it *item) checkUnused(fields object, promptIsSettled bool) error {
	err := refuseUnused(fields, media, adapter, serverSetting, lengthInCamelCase)
	if findChoices(fields).texts == nil { // "options" may be an object of lettered choices
		err = cmp.Or(err, refuseUnused(fields, settingsObject))
	}
	if err != nil || promptIsSettled || len(it.PromptIDs) > 0 {
		return err
	}
	for i, f := range fields {
		if err := refuseUnused(fields[i:i+1], promptPart, promptInput); err != nil && !it.holds(f) {
			return err
		}
	}
	return nil
}

// holds reports whether the prompt already contains every text of a field, so that nothing is lost by ignoring it.
func (it *item) holds(f field) bool {
	texts, err := parseTexts(f.value)
	if slices.Contains(choiceFields, strings.ToLower(f.name)) {
		texts, err = findChoices(object{f}).texts, nil // none in a log, where "choices" are the server's answers
	} else if !isArray(f.value) {
		texts = []string{scalar(f.value)}
	}
	sent := append(quote(it.Prompt), it.Messages...)
	return err == nil && !slices.ContainsFunc(texts, func(text string) bool {
		quoted := quote(strings.TrimSpace(text))
		return !bytes.Contains(sent, quoted[1:len(quoted)-1])
	})
}

// shapesRequests reports whether a field that stands beside a list of entries is meant for each of them.
func shapesRequests(f field) bool {
	name, alone := strings.ToLower(f.name), object{f}
	return slices.Contains(requestFields, name) ||
		refuseUnused(alone, media, adapter, serverSetting, settingsObject, promptPart) != nil
}

var requestFields = slices.Concat(apiFields, overriddenFields, systemFields, maxTokensFields, outputLengthFields,
	toolFields, []string{"sampling", "extra", "check"})
