package report

import "slices"

// where is a new list of the items to keep.
func where[T any](all []T, keep func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(all), func(item T) bool { return !keep(item) })
}

// firstOf is the start of a list, with at most so many items.
func firstOf[T any](all []T, most int) []T { return all[:min(len(all), most)] }

// each is what convert makes of every item.
func each[T, U any](all []T, convert func(T) U) []U {
	converted := make([]U, len(all))
	for i, item := range all {
		converted[i] = convert(item)
	}
	return converted
}

// grouped gathers the items that have the same key. The groups are in the order of their first items.
func grouped[T any](all []T, key func(T) string) (groups [][]T) {
	places := map[string]int{}
	for _, item := range all {
		name := key(item)
		if _, seen := places[name]; !seen {
			places[name], groups = len(groups), append(groups, nil)
		}
		groups[places[name]] = append(groups[places[name]], item)
	}
	return groups
}

// distinct drops repeats and empty strings, and keeps the order.
func distinct(texts []string) []string {
	seen := map[string]bool{"": true}
	var kept []string
	for _, text := range texts {
		if !seen[text] {
			seen[text] = true
			kept = append(kept, text)
		}
	}
	return kept
}

// firstWhere points to the first item that matches, and is nil if none does.
func firstWhere[T any](all []T, matches func(T) bool) *T {
	if i := slices.IndexFunc(all, matches); i >= 0 {
		return &all[i]
	}
	return nil
}
