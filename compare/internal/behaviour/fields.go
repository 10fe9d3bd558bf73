package behaviour

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"math"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/internal/source"
	"github.com/inferpair/inferpair/compare/internal/threshold"
	"github.com/inferpair/inferpair/compare/result"
)

// This file checks what a server's parsers and grammars make of an answer.

func fieldName(kind string) string {
	return map[string]string{result.StageToolCalls: "a tool call", result.StageReasoning: "reasoning"}[kind]
}

// otherField names the kind of part that one of two answers has, while the other has the same words as content.
func otherField(a, b *record.Response) string {
	ofA, _ := lostPart(a, b)
	ofB, _ := lostPart(b, a)
	return cmp.Or(ofA, ofB)
}

// lostPart gives the kind of part that only the first answer has, and its first words, which the second has as content.
func lostPart(with, without *record.Response) (kind, words string) {
	const opening = 16
	has, lacks := with.Divided(), without.Divided()
	thought := strings.TrimSpace(has.Reasoning)
	thought = thought[:min(len(thought), opening)]
	switch {
	// A call that is cut short need not parse.
	case len(has.Calls) > 0 && len(lacks.Calls) == 0 && without.Finish != "length" && with.Finish != "length" &&
		strings.Count(lacks.Content, has.Calls[0].Name) > strings.Count(has.Content, has.Calls[0].Name):
		return result.StageToolCalls, has.Calls[0].Name
	case thought != "" && lacks.Reasoning == "" && strings.Contains(lacks.Content, thought):
		return result.StageReasoning, thought
	}
	return "", ""
}

// otherFieldWithin finds a tool call or reasoning that two answers put in different fields, although it lies within the
// tokens that they share. The finding is not certain where equal words must stand in for equal tokens, as they do
// without logprobs, or where a call ends differently, since a flip there may have kept it from parsing.
func otherFieldWithin(
	stockSide *source.Source, sameKind bool, stock, patched *record.Response, agreed int,
) (kind string, certain bool) {
	if stock.Parts == nil && patched.Parts == nil {
		return "", false
	}
	a, b := stock.Divided(), patched.Divided()
	if agreed > 0 && agreed == len(stock.IDs) && agreed == len(patched.IDs) && stock.Aligned == agreed {
		switch {
		case (len(a.Calls) > 0) != (len(b.Calls) > 0) && stock.Finish != "length",
			sameKind && !slices.Equal(a.Calls, b.Calls):
			return result.StageToolCalls, true
		case (a.Reasoning != "") != (b.Reasoning != ""), sameKind && a.Reasoning != b.Reasoning:
			return result.StageReasoning, true
		}
	}
	var shared strings.Builder
	for _, id := range stock.IDs[:agreed] {
		shared.WriteString(stockSide.Vocabulary[id])
	}
	for _, pair := range [][2]*record.Response{{stock, patched}, {patched, stock}} {
		kind, words := lostPart(pair[0], pair[1])
		if kind != "" && (len(stock.IDs) == 0 || strings.Contains(shared.String(), words)) {
			return kind, kind == result.StageReasoning && agreed > 0 && sameKind && stock.Finish == patched.Finish
		}
	}
	return "", false
}

// checkEverCalls catches a patched server that delivers no tool call in any answer, where stock delivers some. An
// answer is excused only if it left stock's at a near-tie.
func (r *stageReading) checkEverCalls() {
	calls := func(answer *record.Response) bool { return len(answer.Divided().Calls) > 0 }
	if slices.ContainsFunc(r.patched.inOrder(), calls) {
		return
	}
	for _, stock := range r.stock.inOrder() {
		patched := r.patched.answers[stock.Request]
		if patched == nil || !calls(stock) || stock.Trial.Kind != record.TrialBase {
			continue
		}
		if !partAtNearTie(stock, patched) || r.sameKind && !samePromptTokens(stock, patched) && !stock.Trial.Dated {
			r.patched.wrong(result.StageToolCalls, patched, stock, "has no tool call where stock has one, and nor has any other")
		}
	}
}

// partAtNearTie says that two answers differ by a token that the first nearly chose. One that it rated far higher was
// kept from it by a grammar, which the second then lacks.
func partAtNearTie(a, b *record.Response) bool {
	at := source.AgreedTokens(a, b)
	if at >= min(len(a.IDs), len(b.IDs)) {
		return false
	} else if at >= a.Aligned {
		return true // there is nothing to tell by
	}
	entry := source.EntryAt(&a.Tokens, at)
	if i := slices.Index(entry.TopIDs, b.IDs[at]); i >= 0 {
		return math.Abs(float64(entry.Logprob-entry.TopLogprobs[i])) <= threshold.GrossFlip
	}
	return mayHaveUnlistedRival(entry)
}

// biasField matches what can make a near-tie of two tokens whose logprobs are far apart.
var biasField = regexp.MustCompile(`"(?:logit_bias|\w*penalty|dry_\w+)"\s*:`)

// otherGrammar says that two greedy answers to a constrained request part where one side passed over a far better
// token, and the other took it. Logprobs are those before the grammar, so only this shows that the grammars differ.
func otherGrammar(side *source.Source, request *record.Request, a, b *record.Response) bool {
	at, fields := source.AgreedTokens(a, b), slices.Concat(request.Extra, []byte(side.Server.ExtraBody))
	if request.Sampling != nil || at >= min(a.Aligned, b.Aligned) || !record.Constrains(fields) ||
		biasField.Match(fields) {
		return false
	}
	ruledOut := func(in, takenBy *record.Response) bool {
		entry := source.EntryAt(&in.Tokens, at)
		i := slices.Index(entry.TopIDs, takenBy.IDs[at])
		return i >= 0 && float64(entry.TopLogprobs[i]-entry.Logprob) > threshold.GrossFlip
	}
	return ruledOut(a, b) || ruledOut(b, a)
}

// deliversOtherCalls says that two finished answers of as many tokens have different calls. Parsers differ in how
// they space the arguments.
func deliversOtherCalls(a, b *record.Response) bool {
	sameCall := func(x, y record.ToolCall) bool {
		xs, xParses := firstJSON(cmp.Or(x.Arguments, "{}"))
		ys, yParses := firstJSON(cmp.Or(y.Arguments, "{}"))
		return x.Name == y.Name && x.LacksID == y.LacksID && xParses == yParses && reflect.DeepEqual(xs, ys)
	}
	return a.Finish != "length" && b.Finish != "length" && a.OutputTokens != nil && b.OutputTokens != nil &&
		*a.OutputTokens == *b.OutputTokens && !slices.EqualFunc(a.Divided().Calls, b.Divided().Calls, sameCall)
}

// hasNearTie says that a flip could have changed an answer. That holds too where its logprobs are not all known.
func hasNearTie(answer *record.Response) bool {
	for _, entry := range source.Entries(&answer.Tokens, answer.Aligned) {
		if len(entry.TopIDs) < 2 || float64(entry.Logprob-entry.TopLogprobs[1]) <= threshold.GrossFlip {
			return true
		}
	}
	return answer.OutputTokens == nil || answer.Aligned < *answer.OutputTokens-1
}

// checkForm counts the answers that have a part, and those that do not keep to the form that was asked for.
func (s *stageSide) checkForm(answer *record.Response) {
	parts := answer.Divided()
	if parts.Reasoning != "" && answer.Trial.Kind != record.TrialDraw {
		s.right(result.StageReasoning, answer)
	}
	switch kind, flaw := formFlaw(answer.Trial.Sent.Extra, answer); {
	case flaw != "":
		s.wrong(kind, answer, nil, "%s", flaw)
	case kind != "":
		s.right(kind, answer)
	}
}

// formFlaw checks an answer's tool calls, or else its content against the schema in a request's further fields.
// The kind is empty if there is nothing to check.
func formFlaw(extra []byte, answer *record.Response) (kind, flaw string) {
	parts, cut := answer.Divided(), answer.Finish == "length"
	for _, call := range parts.Calls {
		if !cut && call.Arguments != "" && !json.Valid([]byte(call.Arguments)) {
			return result.StageToolCalls, "has a tool call whose arguments are not JSON"
		}
	}
	if len(parts.Calls) > 0 {
		return result.StageToolCalls, ""
	}
	schema := schemaOf(extra)
	if schema == nil || cut && strings.TrimSpace(parts.Content) == "" {
		return "", ""
	}
	value, err := jsonschema.UnmarshalJSON(strings.NewReader(parts.Content))
	switch {
	case cut && errors.Is(err, io.ErrUnexpectedEOF):
		return "", ""
	case err != nil:
		return result.StageSchema, "is not JSON"
	case schema.Validate(value) != nil:
		return result.StageSchema, "does not fit its schema"
	}
	return result.StageSchema, ""
}

// schemaOf is nil unless a request asks for JSON. A schema that cannot be compiled allows any.
func schemaOf(extra []byte) *jsonschema.Schema {
	type holder struct {
		Schema json.RawMessage `json:"schema"`
	}
	var fields struct {
		Format struct {
			Type string `json:"type"`
			holder
			Named holder `json:"json_schema"`
		} `json:"response_format"`
		Own        json.RawMessage `json:"json_schema"` // llama.cpp's
		Guided     json.RawMessage `json:"guided_json"` // vLLM's, earlier and now
		Structured struct {
			JSON json.RawMessage `json:"json"`
		} `json:"structured_outputs"`
	}
	if !record.Constrains(extra) || json.Unmarshal(extra, &fields) != nil {
		return nil
	}
	written := []json.RawMessage{
		fields.Format.Named.Schema, fields.Format.Schema, fields.Own, fields.Guided, fields.Structured.JSON,
	}
	written = slices.DeleteFunc(written, func(schema json.RawMessage) bool { return len(schema) == 0 })
	if len(written) == 0 && !strings.HasPrefix(fields.Format.Type, "json") {
		return nil
	}
	for _, text := range append(written, []byte("true")) {
		const name = "urn:request"
		compiler := jsonschema.NewCompiler()
		compiler.UseLoader(jsonschema.SchemeURLLoader{}) // a capture may come from anyone, so no reference is followed
		document, err := jsonschema.UnmarshalJSON(bytes.NewReader(text))
		if err == nil && compiler.AddResource(name, document) == nil {
			if schema, err := compiler.Compile(name); err == nil {
				return schema
			}
		}
	}
	return nil
}
