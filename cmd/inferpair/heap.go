package main

import (
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync"
	"sync/atomic"
)

// collectOften lets a large heap grow by only a quarter between collections, until restore is called. What a capture
// or a comparison holds is mostly held to its end, and by default Go would let garbage take as much room again.
func collectOften() (restore func()) {
	var mutex sync.Mutex
	usual, restored := debug.SetGCPercent(100), false
	var adjust func(struct{})
	adjust = func(struct{}) {
		mutex.Lock()
		defer mutex.Unlock()
		if !restored {
			debug.SetGCPercent(growthPercent())
			runtime.AddCleanup(new(*byte), adjust, struct{}{}) // runs after the next collection
		}
	}
	adjust(struct{}{})
	return func() {
		mutex.Lock()
		defer mutex.Unlock()
		restored = true
		debug.SetGCPercent(usual)
	}
}

// keepingTime is set while requests must leave at set times. A collection can hold them up for some milliseconds, so
// more memory is then spent on having few.
var keepingTime atomic.Bool

// growthPercent stays at Go's default for a small heap, which would otherwise be collected every few answers.
func growthPercent() int {
	leastGrowthBytes, mostPercent := uint64(4<<20), uint64(100)
	if keepingTime.Load() {
		leastGrowthBytes, mostPercent = 128<<20, 3000
	}
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	return int(min(max(100*leastGrowthBytes/max(live[0].Value.Uint64(), 1), 25), mostPercent))
}
