package numerics

import "math/bits"

// Slice names a part of a view's positions. The constants come first. Bands of context length follow them, [0, 32),
// [32, 64), [64, 128) and so on, and then bands of the tokens decoded since the last prefill, from [1, 16) on.
type Slice int

// The slices that are not bands.
const (
	All Slice = iota
	FirstToken
	Decode
	CacheHit
	SharedPrefix

	firstContextBand
	firstDepthBand = firstContextBand + 28 // room for contexts of four billion tokens
	// SliceCount leaves room for the longest answer that a workload may ask for.
	SliceCount = firstDepthBand + 21

	// Parting is the position at which two answers first differ in any bit, if they had agreed through prefill and a
	// decode step. It is tallied like a slice, and says something only of one side against itself.
	Parting = SliceCount
)

// Bands are slices by a length. Each is twice as wide as the last.
type Bands struct {
	first, end Slice
	least      int // the length at which the first begins
	firstBits  int // it ends before 1 << firstBits
}

// The kinds of band.
var (
	ContextBands = Bands{first: firstContextBand, end: firstDepthBand, firstBits: 5}
	DepthBands   = Bands{first: firstDepthBand, end: SliceCount, least: 1, firstBits: 4}
)

func (b Bands) of(length int) Slice {
	return min(b.first+Slice(max(bits.Len(uint(length))-b.firstBits, 0)), b.end-1)
}

// Range gives the least and greatest length of a slice, if it is one of these bands.
func (b Bands) Range(s Slice) (from, to int, isBand bool) {
	if s < b.first || s >= b.end {
		return 0, 0, false
	}
	from, end := b.least, 1<<(int(s-b.first)+b.firstBits)
	if s > b.first {
		from = end / 2
	}
	return from, end - 1, true
}

// Subset chooses among a slice's positions.
type Subset int

// The subsets.
const (
	Every     Subset = iota
	Uncertain        // where the teacher was not all but certain of its best token
	subsetCount
)
