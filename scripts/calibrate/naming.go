package main

import "slices"

// naming sets the kinds of a verdict's findings beside those that are true of a fault, the most exact first.
type naming struct{ kinds, triggers []string }

// claims are the findings that name a trigger.
func (n naming) claims() []string {
	return slices.DeleteFunc(slices.Clone(n.kinds),
		func(kind string) bool { return kind == "no_pattern" || kind == "ambiguous" })
}

// wrong is true if any claim is untrue of the fault, even beside a true one.
func (n naming) wrong() bool {
	return slices.ContainsFunc(n.claims(), func(kind string) bool { return !slices.Contains(n.triggers, kind) })
}

func (n naming) none() bool  { return len(n.claims()) == 0 }
func (n naming) right() bool { return !n.none() && !n.wrong() }

// exact tells the fault's own trigger from a wider one that is also true, such as concurrency for a shared prefix.
func (n naming) exact() bool { return n.right() && slices.Contains(n.kinds, n.triggers[0]) }

func triggerColumns[T any](of func(T) naming) []column[T] {
	holds := func(test func(naming) bool) func(T) bool { return func(item T) bool { return test(of(item)) } }
	return []column[T]{
		{"Right", holds(naming.right)}, {"Wrong", holds(naming.wrong)}, {"None named", holds(naming.none)},
		{"Right and most exact", holds(naming.exact)},
	}
}
