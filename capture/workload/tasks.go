package workload

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"

	"github.com/inferpair/inferpair/capture/record"
)

const (
	tasksOfAKind = 24
	taskTokens   = 24
	// longestRetrieval is in tokens. Prompts have a quarter, a half or all of it, if the context has room.
	longestRetrieval = 2048
)

var taskWords = strings.Fields(`anchor barley candle donkey ember fennel goblet harbour ivory jackal kettle lantern
	marble nettle otter pepper quartz ribbon saddle timber urchin velvet walnut yarrow zephyr acorn bridle copper
	dagger falcon garnet hammer`)

// tasks writes questions whose answers it computes. Each follows worked examples and ends with its line, so that a
// base model can answer too, and no model reasons at length first.
func tasks(source Source, tokenize Tokenizer) (Set, error) {
	writer := taskWriter{
		random: rand.New(rand.NewPCG(uint64(source.Seed), tasksStream)),
		author: newAuthor(source.Seed, tasksStream, tokenize), tokens: taskTokens,
	}
	if source.ForceMaxTokens {
		writer.tokens = source.MaxTokens
	}
	writer.context = min(cmp.Or(source.MaxContext, longestRetrieval), longestRetrieval) - writer.tokens
	var requests []record.Request
	for i := range tasksOfAKind {
		for _, write := range []func(int) (passage, record.Task){writer.arithmetic, writer.copying, writer.retrieval} {
			prompt, task := write(i)
			request := prompt.request(fmt.Sprintf("tasks-%s-%02d", task.Category, i+1))
			request.Phase, request.Task, request.MaxTokens = "tasks", &task, writer.tokens
			request.MayEnd, request.Stop = true, []string{"\n"}
			requests = append(requests, request)
		}
	}
	return Set{Requests: firstOf(requests, source.Count), Notes: writer.author.notes("tasks")}, writer.author.err
}

type taskWriter struct {
	random          *rand.Rand
	author          *author
	tokens, context int
}

// arithmetic grows harder with its index, so that models of any size get some right and some wrong.
func (w *taskWriter) arithmetic(index int) (passage, record.Task) {
	below := []int{10, 30, 100, 1000}[index*4/tasksOfAKind]
	var lines []string
	var result int
	for range 4 {
		a, b := 1+w.random.IntN(below-1), 1+w.random.IntN(below-1)
		switch index % 3 {
		case 0:
			lines, result = append(lines, fmt.Sprintf("%d + %d = %d", a, b, a+b)), a+b
		case 1:
			lines, result = append(lines, fmt.Sprintf("%d - %d = %d", a+b, b, a)), a
		default:
			b = 2 + b%(below/10+7)
			lines, result = append(lines, fmt.Sprintf("%d * %d = %d", a, b, a*b)), a*b
		}
	}
	expected := strconv.Itoa(result)
	return passage{text: strings.TrimSuffix(strings.Join(lines, "\n"), " "+expected)},
		record.Task{Expected: expected, Check: record.CheckNumber, Category: "arithmetic"}
}

func (w *taskWriter) copying(index int) (passage, record.Task) {
	line := func(items int) string {
		words := make([]string, items)
		for i := range words {
			// Words come again with other numbers, so that the model must keep its place.
			words[i] = taskWords[(index+w.random.IntN(3))%len(taskWords)] + " " + strconv.Itoa(w.random.IntN(10))
		}
		return strings.Join(words, " ")
	}
	first, second, asked := line(2), line(3), line(3+index%3)
	const layout = "Original: %[1]s\nCopy: %[1]s\nOriginal: %[2]s\nCopy: %[2]s\nOriginal: %[3]s\nCopy:"
	return passage{text: fmt.Sprintf(layout, first, second, asked)},
		record.Task{Expected: asked, Check: record.CheckContains, Category: "copying"}
}

// retrieval hides the codes of three words in other text, and asks for one.
func (w *taskWriter) retrieval(index int) (passage, record.Task) {
	const needles = 3
	words, asked := w.random.Perm(len(taskWords))[:needles], index/3%needles
	var inserts []passage
	var expected string
	for i, word := range words {
		code := strconv.Itoa(1000 + w.random.IntN(9000))
		if inserts = append(inserts, w.insert("The code of the "+taskWords[word]+" is "+code+".\n")); i == asked {
			expected = code
		}
	}
	inserts = append(inserts, w.insert("As it says above, the code of the "+taskWords[words[asked]]+" is"))
	room := w.context >> (index % 3)
	for _, insert := range inserts {
		room -= len(insert.ids) + int(float64(len(insert.text))/charsPerToken)
	}
	filler := w.author.write(max(room, 2*len(inserts)))
	var prompt passage
	for i, insert := range inserts {
		part := func(length int) (from, to int) { return length * i / len(inserts), length * (i + 1) / len(inserts) }
		from, to := part(len(filler.ids))
		prompt.ids = slices.Concat(prompt.ids, filler.ids[from:to], insert.ids)
		from, to = part(len(filler.text))
		prompt.text += filler.text[from:to] + insert.text
	}
	return prompt, record.Task{Expected: expected, Check: record.CheckContains, Category: "retrieval"}
}

// insert is a line that goes into the middle of a prompt.
func (w *taskWriter) insert(line string) passage {
	if w.author.tokenize == nil {
		return passage{text: ".\n" + line}
	}
	ids, err := w.author.tokenize(".\n" + line)
	if w.author.err = cmp.Or(w.author.err, err); len(ids) == 0 {
		return passage{}
	}
	return passage{ids: ids[1:]} // the first is the beginning-of-sequence token, or else the full stop
}
