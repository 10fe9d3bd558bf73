package numerics

import "math/bits"

// sliceID names a part of a view's positions. The constants come first. Bands of context length follow them, [0, 32),
// [32, 64), [64, 128) and so on, and then bands of the tokens decoded since the last prefill, from [1, 16) on.
type sliceID int

// The slices that are not bands.
const (
	sliceAll sliceID = iota
	sliceFirstToken
	sliceDecode
	sliceCacheHit
	sliceSharedPrefix

	firstContextBand
	firstDepthBand = firstContextBand + 28 // room for contexts of four billion tokens
	// sliceCount leaves room for the longest answer that a workload may ask for.
	sliceCount = firstDepthBand + 21

	// sliceParting is the position at which two answers first differ in any bit, if they had agreed through prefill and a
	// decode step. It is tallied like a slice, and says something only of one side against itself.
	sliceParting = sliceCount
)

// bands are slices by a length. Each is twice as wide as the last.
type bands struct {
	first, end sliceID
	least      int // the length at which the first begins
	firstBits  int // it ends before 1 << firstBits
}

// The kinds of band.
var (
	contextBands = bands{first: firstContextBand, end: firstDepthBand, firstBits: 5}
	depthBands   = bands{first: firstDepthBand, end: sliceCount, least: 1, firstBits: 4}
)

func (b bands) of(length int) sliceID {
	return min(b.first+sliceID(max(bits.Len(uint(length))-b.firstBits, 0)), b.end-1)
}

// lengths gives the least and greatest length of a slice, if it is one of these bands.
func (b bands) lengths(s sliceID) (from, to int, isBand bool) {
	if s < b.first || s >= b.end {
		return 0, 0, false
	}
	from, end := b.least, 1<<(int(s-b.first)+b.firstBits)
	if s > b.first {
		from = end / 2
	}
	return from, end - 1, true
}

// subsetID chooses among a slice's positions.
type subsetID int

// The subsets.
const (
	everyPosition      subsetID = iota
	uncertainPositions          // where stock was not all but certain of its best token
	subsetCount
)
