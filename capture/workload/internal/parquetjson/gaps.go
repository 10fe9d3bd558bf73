package parquetjson

import (
	"io"
	"sort"

	"github.com/parquet-go/parquet-go"
)

// A gapless shows a file to one column's reader with that column's empty pages cut out. pyarrow writes an empty page
// when the one before has just been filled, and the library panics at it.
type gapless struct {
	file io.ReaderAt
	gaps []gap // in the order of the file
}

type gap struct {
	at      int64 // where it would be among the bytes that are shown
	skipped int64 // the bytes of this gap and of all before it
}

// skip hides a part of the file that follows all earlier gaps.
func (g *gapless) skip(start, length int64) {
	before := g.skippedBy(len(g.gaps))
	g.gaps = append(g.gaps, gap{start - before, before + length})
}

func (g *gapless) skippedBy(gaps int) int64 {
	if gaps == 0 {
		return 0
	}
	return g.gaps[gaps-1].skipped
}

func (g *gapless) ReadAt(p []byte, at int64) (done int, err error) {
	for done < len(p) && err == nil {
		piece, n := p[done:], 0
		passed := sort.Search(len(g.gaps), func(i int) bool { return g.gaps[i].at > at })
		if passed < len(g.gaps) {
			piece = piece[:min(int64(len(piece)), g.gaps[passed].at-at)]
		}
		n, err = g.file.ReadAt(piece, at+g.skippedBy(passed))
		done, at = done+n, at+int64(n)
	}
	return done, err
}

// A gaplessChunk is a column of a row group that is read through a gapless.
type gaplessChunk struct {
	*parquet.FileColumnChunk
	source *gapless
}

func (c gaplessChunk) Pages() parquet.Pages { return c.PagesFrom(c.source) }
