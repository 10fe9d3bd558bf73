package workload

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// A template makes a prompt of an entry's fields.
type template struct {
	paths []string
	texts []string // what stands before each path, and after the last
	// unseen are the paths that no entry has had yet. A path that only some entries lack is empty in them, since tables
	// and data frames cannot tell an empty value from none. A path that all entries lack is taken to be misspelt.
	unseen      []string
	firstFields string // of the first entry, for the error about that
}

// templateMark finds an escape, a name in doubled braces, or a name in braces. Other braces and backslashes are text,
// so that JSON and LaTeX can be written as they are.
var templateMark = regexp.MustCompile(`\\[n\\]|\{\{[\pL_][\pL\d_.\[\] -]*\}\}|\{[\pL_][\pL\d_.\[\] -]*\}`)

// template parses the source's PromptTemplate. It is nil if there is none.
func (s Source) template() (*template, error) {
	text := s.PromptTemplate
	if text == "" {
		return nil, nil
	} else if s.PromptField != "" {
		return nil, errors.New("--prompt-field and --prompt-template are both given: keep one")
	}
	t := &template{texts: []string{""}}
	done := 0
	for _, at := range templateMark.FindAllStringIndex(text, -1) {
		mark, last := text[at[0]:at[1]], &t.texts[len(t.texts)-1]
		*last, done = *last+text[done:at[0]], at[1]
		switch inner := mark[1 : len(mark)-1]; {
		case mark == `\n`:
			*last += "\n"
		case mark == `\\`:
			*last += `\`
		case strings.HasPrefix(inner, "{"):
			*last += inner
		default:
			t.paths, t.texts = append(t.paths, strings.TrimSpace(inner)), append(t.texts, "")
		}
	}
	t.texts[len(t.texts)-1] += text[done:]
	if len(t.paths) == 0 {
		return nil, errors.New(`--prompt-template names no field: ` +
			`put names in single braces, as in '{context}\n\n{question}'`)
	}
	t.unseen = slices.Clone(t.paths)
	return t, nil
}

// fill makes the prompt of an entry by the template.
func (m *mapper) fill(fields *object) (field, error) {
	t, whole := m.template, slices.Clone(*fields)
	if t.firstFields == "" {
		t.firstFields = listFields(whole)
	}
	var prompt strings.Builder
	blank := true
	for i, path := range t.paths {
		value, within := lookUp(whole, path)
		if value != nil {
			t.unseen = slices.DeleteFunc(t.unseen, func(unseen string) bool { return unseen == path })
		} else {
			m.notes.remark(fmt.Sprintf("{%s} is left empty for the entries that lack it.", path))
		}
		text, err := joinedText(value)
		if offered := findChoices(whole); offered.texts != nil && slices.Contains(choiceFields, strings.ToLower(path)) {
			text, err = m.showChoices(offered, fields)
		}
		if err != nil {
			return field{}, fmt.Errorf("{%s}: %w", path, err)
		} else if prompt.Len()+len(text) > maxEntryBytes {
			return field{}, errEntryTooLarge
		}
		consume(fields, within)
		prompt.WriteString(t.texts[i] + text)
		blank = blank && strings.TrimSpace(text) == ""
	}
	if blank {
		return field{}, errBlank
	}
	m.notes.used.add(t.paths...)
	return field{"prompt", quote(prompt.String() + t.texts[len(t.paths)])}, nil
}

// checkSeen refuses a misspelt path once the whole file has been read. The template may be nil.
func (t *template) checkSeen() error {
	if t == nil || len(t.unseen) == 0 || t.firstFields == "" {
		return nil
	}
	return fmt.Errorf("--prompt-template names {%s}, which no entry has; the first has %s. "+
		"Write {{%[1]s}} for the text itself", t.unseen[0], t.firstFields)
}
