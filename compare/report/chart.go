package report

import (
	"fmt"
	"math"
	"slices"

	"github.com/inferpair/inferpair/compare/result"
)

// gallery is a titled part of the HTML page that holds charts.
type gallery struct {
	Title   string
	Note    string
	Shelves []shelf
}

// shelf is the charts of one level or phase.
type shelf struct {
	Title  string
	Note   string
	Charts []*chart
}

// add puts the charts that have data on a new shelf.
func (g *gallery) add(title string, charts ...*chart) {
	if charts = where(charts, (*chart).dropEmptySeries); len(charts) > 0 {
		g.Shelves = append(g.Shelves, shelf{Title: caption(title), Charts: charts})
	}
	for _, added := range charts {
		if len(charts)%4 == 0 {
			added.Size = quarter
		}
	}
}

// caption bounds a title that has a user's words in it.
func caption(title string) string { return clip(Plain(title), 200) }

// mostShelves bounds the page's size.
const mostShelves = 8

// noteCut tells the reader if some of the levels or phases get no shelf.
func (g *gallery) noteCut(total int, noun string) {
	if total > mostShelves {
		g.Note += fmt.Sprintf(" %d of %d %s are drawn.", mostShelves, total, noun)
	}
}

// chart is what one figure shows. svg.go lays it out.
type chart struct {
	Title  string
	Series []series
	Size   size
	x, y   axis
	xLabel string
}

// size is the room that a chart gets. Its name is a class in page.css.
type size string

const (
	third   size = ""
	quarter size = "quarter"
	wide    size = "wide"
)

type series struct {
	Name   string // in the legend; empty to stay out of it
	pen    pen
	points []point
	line   bool // the points are joined
	marks  bool // each point has a mark
}

type point struct {
	x, y     float64
	interval *result.Interval // of y
	cut      bool             // the interval goes on above what is drawn
	label    string           // beside the point
}

// pen tells series apart by dash and shape as well as by colour. Its name is a class in page.css.
type pen string

const (
	stockPen   pen = "stock"
	patchedPen pen = "patched"
	marginPen  pen = "margin"
)

var sidePens = [2]pen{stockPen, patchedPen}

// Key names the series' classes in the legend.
func (s series) Key() string {
	if s.line {
		return "line " + string(s.pen)
	}
	return "mark " + string(s.pen)
}

// add appends a point, and reports false if it was not measured or is too large to draw.
func (s *series) add(x float64, y *float64, interval *result.Interval) bool {
	if y == nil || !plottable(x) || !plottable(*y) {
		return false
	}
	if interval != nil && !(plottable(interval[0]) && plottable(interval[1])) {
		interval = nil
	}
	s.points = append(s.points, point{x: x, y: *y, interval: interval})
	return true
}

func plottable(value float64) bool { return math.Abs(value) < 1e15 }

// dropEmptySeries reports whether more than a margin's line is left.
func (c *chart) dropEmptySeries() bool {
	c.Series = where(c.Series, func(s series) bool { return len(s.points) > 0 })
	return slices.ContainsFunc(c.Series, func(s series) bool { return s.marks || s.pen != marginPen })
}

// extent is the largest size of each coordinate.
func (c *chart) extent() (x, y float64) {
	for _, current := range c.Series {
		for _, at := range current.points {
			x, y = max(x, math.Abs(at.x)), max(y, math.Abs(at.y))
		}
	}
	return x, y
}

// cutBars ends the bars at twice the largest value, or at atLeast if that is more.
// An interval from two runs can be a thousand times its value, and would flatten everything else.
func (c *chart) cutBars(atLeast float64) *chart {
	_, largest := c.extent()
	ceiling := max(atLeast, 2*largest)
	for _, current := range c.Series {
		for i, at := range current.points {
			if at.interval != nil && at.interval[1] > ceiling {
				current.points[i].interval, current.points[i].cut = &result.Interval{at.interval[0], ceiling}, true
			}
		}
	}
	return c
}
