package numerics

import "math/bits"

// Slice names a part of a view's positions. The constants come first, and the bands of context length follow them:
// [0, 32), [32, 64), [64, 128) and so on.
type Slice int

// The slices that are not bands.
const (
	All Slice = iota
	FirstToken
	Decode
	CacheHit
	SharedPrefix

	firstBand
	// SliceCount leaves room for contexts of four billion tokens.
	SliceCount = firstBand + 28
)

const firstBandBits = 5

func bandOf(context int) Slice {
	return min(firstBand+Slice(max(bits.Len(uint(context))-firstBandBits, 0)), SliceCount-1)
}

// Band gives the shortest and longest context of a slice, if it is a band.
func (s Slice) Band() (from, to int, isBand bool) {
	if s < firstBand {
		return 0, 0, false
	}
	end := 1 << (s - firstBand + firstBandBits)
	if s > firstBand {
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
