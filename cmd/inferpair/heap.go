package main

import "runtime/debug"

// collectOften lets the heap grow by a quarter between collections, until restore is called. What a capture or a
// comparison holds is mostly held to its end, and by default Go would let garbage take as much room again.
func collectOften() (restore func()) {
	previous := debug.SetGCPercent(25)
	return func() { debug.SetGCPercent(previous) }
}
