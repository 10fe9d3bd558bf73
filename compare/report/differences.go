package report

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/inferpair/inferpair/compare/internal/prose"
	"github.com/inferpair/inferpair/compare/result"
)

// serversInWords says what the two servers have in common, and how they differ.
func (v Variant) serversInWords() string {
	stock, patched := orZero(v.Result.Stock.Server), orZero(v.Result.Patched.Server)
	shared := func(a, b string) string {
		if a != b {
			return ""
		}
		return a
	}
	build := joinKnown(" ", shared(stock.Dialect, patched.Dialect), shared(stock.Version, patched.Version))
	model := shared(stock.Model, patched.Model)
	if path.IsAbs(model) {
		model = path.Base(model)
	}
	both := joinKnown(" with ", build, named("a model named", model))
	if both != "" {
		both = "Both run " + both + "."
	}
	return joinKnown(" ", both, v.differencesInWords())
}

// likelyPatches are the differences that are most likely to be the patch. They are named first.
var likelyPatches = []string{"server", "version", "model", "command", "extra body", "program digest", "model digest"}

// withoutValues renames the differences whose values would tell a reader nothing.
var withoutValues = map[string]string{
	"program digest": "program files", "model digest": "model files", "setting size": "model size",
}

func (v Variant) differencesInWords() string {
	const mostNamed = 5
	place := func(difference result.Difference) int {
		return cmp.Or(slices.Index(likelyPatches, difference.Name)+1, len(likelyPatches)+1)
	}
	all := slices.SortedStableFunc(slices.Values(v.Result.Differences), func(a, b result.Difference) int {
		return place(a) - place(b)
	})
	var phrases []string
	for _, difference := range all {
		if !slices.ContainsFunc(all, func(other result.Difference) bool { return repeats(difference, other) }) {
			phrases = append(phrases, cmp.Or(withoutValues[difference.Name], differenceInWords(difference)))
		}
	}
	if more := len(phrases) - mostNamed; more > 0 {
		phrases = append(phrases[:mostNamed], prose.Plural(more, "more thing"))
	}
	if len(phrases) == 0 {
		return "They report no difference."
	}
	return "They differ in " + prose.List(phrases) + "."
}

// repeats reports whether a setting says again what the model's name or a path in the command already shows.
func repeats(setting, other result.Difference) bool {
	if !strings.HasPrefix(setting.Name, "setting ") {
		return false
	}
	if other.Name == "command" && path.IsAbs(setting.Stock) && path.IsAbs(setting.Patched) {
		return slices.Contains(strings.Fields(other.Stock), setting.Stock) &&
			slices.Contains(strings.Fields(other.Patched), setting.Patched)
	}
	return other == result.Difference{Name: "model", Stock: setting.Stock, Patched: setting.Patched}
}

func differenceInWords(difference result.Difference) string {
	const longestValue = 120
	stock, patched := withoutSharedFolders(differingParts(difference))
	stock, patched = clip(stock, longestValue), clip(patched, longestValue)
	values := stock + " → " + patched
	if stock == noOption {
		values = "patched adds " + patched
	} else if patched == noOption {
		values = "patched drops " + stock
	}
	return strings.TrimPrefix(difference.Name, "setting ") + " (" + values + ")"
}

// noOption stands for a command that has nothing which the other one lacks.
const noOption = "without it"

func (v Variant) differences() section {
	facts := &table{Head: []string{"", "stock", "patched"}, keys: 1, Stack: true}
	for _, difference := range v.Result.Differences {
		stock, patched := differingParts(difference)
		facts.add(difference.Name, stock, patched)
	}
	return section{Title: "What differed between the servers", rank: detail, Table: facts}
}

// differingParts gives the two values. Of two commands it keeps only the options that the other one lacks.
func differingParts(difference result.Difference) (stock, patched string) {
	stock, patched = cmp.Or(difference.Stock, "unknown"), cmp.Or(difference.Patched, "unknown")
	if difference.Name != "command" || difference.Stock == "" || difference.Patched == "" {
		return stock, patched
	}
	a, b := optionsOf(stock), optionsOf(patched)
	ours, theirs := without(a, b), without(b, a)
	if len(ours)+len(theirs) == 0 { // they differ only in their order or spacing
		return stock, patched
	}
	if len(ours) == len(theirs) {
		for i := range ours {
			ours[i], theirs[i] = withoutSharedFolders(ours[i], theirs[i])
		}
	}
	return cmp.Or(strings.Join(ours, " "), noOption), cmp.Or(strings.Join(theirs, " "), noOption)
}

// optionsOf cuts a command into its words, but keeps a flag together with the word after it.
func optionsOf(command string) (options []string) {
	takesValue := false
	for _, word := range strings.Fields(command) {
		isFlag := strings.HasPrefix(word, "-") && strings.Trim(word, "-.0123456789") != ""
		if takesValue && !isFlag {
			options[len(options)-1] += " " + word
		} else {
			options = append(options, word)
		}
		takesValue = isFlag && !strings.Contains(word, "=")
	}
	return options
}

// without removes from all one copy of each of the others.
func without(all, others []string) (rest []string) {
	counts := map[string]int{}
	for _, other := range others {
		counts[other]++
	}
	for _, option := range all {
		if counts[option]--; counts[option] < 0 {
			rest = append(rest, option)
		}
	}
	return rest
}

// withoutSharedFolders shortens two options that start alike and go on to different paths.
func withoutSharedFolders(a, b string) (string, string) {
	shared := 0
	for shared < min(len(a), len(b)) && a[shared] == b[shared] {
		shared++
	}
	from, to := strings.LastIndexAny(a[:shared], " =")+1, strings.LastIndex(a[:shared], "/")
	if to <= from || !strings.ContainsAny(a[from:from+1], "/.~") { // a hub's "org/model" is a name, and no path
		return a, b
	}
	return a[:from] + "…" + a[to:], b[:from] + "…" + b[to:]
}
