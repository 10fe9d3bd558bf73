package workload

import (
	"cmp"
	"fmt"
	"slices"
)

// isEvalSample is true of a line that lm-eval writes with --log_samples.
func isEvalSample(fields object) bool {
	return fields.has("doc_id") && fields.has("arguments") && fields.has("resps")
}

// liftEvalSample brings the prompt and the settings that lm-eval sent to the top of the entry. It returns nil for a
// copy: lm-eval logs each request once for every filter that it scores the answer with.
func (m *mapper) liftEvalSample(fields object) (object, error) {
	filter := scalar(fields.take("filter"))
	if m.evalFilter = cmp.Or(m.evalFilter, filter); filter != m.evalFilter {
		m.notes.remark(fmt.Sprintf("lm-eval logs a request once for each filter, so only those of %.40q are sent.",
			m.evalFilter))
		return nil, nil
	}
	// Earlier versions write arrays in place of these objects.
	either := func(value []byte, name, position string) []byte {
		if isArray(value) {
			return member(value, position)
		}
		return member(value, name)
	}
	call := either(fields.get("arguments"), "gen_args_0", "0")
	prompt := either(call, "arg_0", "0")
	settings, err := parseObject(either(call, "arg_1", "1"))
	if m.namedPaths() == nil {
		if err != nil || !isText(prompt) {
			return nil, fmt.Errorf("arguments: want the text prompt and the settings of a generate_until task, "+
				"found %s: to send a text of it unscored, name that with --prompt-field", excerpt(call))
		}
		m.notes.used.add("arguments")
		fields.take("arguments")
		fields = append(fields, field{"prompt", prompt})
	} else if err != nil {
		m.ignore(&fields, "target") // Here it is a position among the continuations that lm-eval scored.
	}
	settings.rename("until", "stop")
	// A third argument holds the images of a visual task.
	media, _ := parseObject(either(call, "arg_2", "2"))
	media.rename("visual", "images")
	return slices.Concat(fields, settings, media), nil
}
