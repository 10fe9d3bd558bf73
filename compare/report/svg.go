package report

import (
	"fmt"
	"slices"
	"strings"
)

// drawing is a chart laid out as SVG paths and texts, which page.html escapes and writes. Their colours and dashes
// come from page.css, so one drawing serves light, dark and print.
type drawing struct {
	Width, Height int
	Paths         []svgPath
	Texts         []svgText

	x, y                     scale
	left, right, top, bottom float64 // the edges of the area inside the axes
}

type svgPath struct{ Class, Data string }

type svgText struct{ Place, Anchor, Text string }

// canvases match the room that page.css gives each size, so that the type is about as large in every chart.
var canvases = map[size][2]int{third: {330, 190}, quarter: {250, 170}, wide: {560, 320}}

// These are paths relative to the point that they mark.
var (
	penShapes = map[pen]string{
		stockPen:   "m-3.2 0a3.2 3.2 0 0 0 6.4 0a3.2 3.2 0 0 0-6.4 0z", // a circle
		patchedPen: "m-2.8-2.8h5.6v5.6h-5.6z",                          // a square
		marginPen:  "m-4.5 0l4.5-4.5 4.5 4.5-4.5 4.5z",                 // a diamond
	}
	arrowShape = "m0-5l4.3 7.5h-8.6z"
	capShape   = "m-3.5 0h7m-3.5 0" // ends where it began, so that a bar can go on from it
)

// Drawing lays the chart out.
func (c *chart) Drawing() *drawing {
	var xs, ys []float64
	for _, current := range c.Series {
		for _, at := range current.points {
			xs, ys = append(xs, at.x), append(ys, at.y)
			if at.interval != nil {
				ys = append(ys, at.interval[:]...)
			}
		}
	}
	d := &drawing{Width: canvases[c.Size][0], Height: canvases[c.Size][1], x: c.x(xs), y: c.y(ys)}
	d.axes(c.xLabel)
	// Dashed lines go on top of the solid one, so that both show where two coincide.
	for _, solid := range []bool{true, false} {
		for _, current := range where(c.Series, func(s series) bool { return (s.pen == patchedPen) == solid }) {
			d.series(current)
		}
	}
	return d
}

// axes leaves room for the labels of both axes, and draws them and the grid.
func (d *drawing) axes(xLabel string) {
	// The browser picks the font, so this is a generous guess at a label's width in the 11-pixel type of page.css.
	width := func(mark tick) float64 { return 7.5*float64(len(mark.label)) + 4 }
	d.left = slices.Max(each(d.y.ticks, width)) + 8
	d.right = float64(d.Width) - slices.Max(each(d.x.ticks, width))/2
	d.top, d.bottom = 8, float64(d.Height)-36

	var grid, ticks strings.Builder
	across := fmt.Sprintf("H%.1f", d.right)
	for _, mark := range d.y.ticks {
		grid.WriteString("M" + d.position(d.x.min, mark.at) + across)
		d.text(d.left-6, d.down(mark.at)+4, "end", mark.label)
	}
	for _, mark := range d.x.ticks {
		ticks.WriteString("M" + d.position(mark.at, d.y.min) + "v4")
		d.text(d.along(mark.at), d.bottom+18, "middle", mark.label)
	}
	d.text((d.left+d.right)/2, d.bottom+32, "middle", xLabel)
	d.path("grid", grid.String())
	d.path("axis", "M"+d.position(d.x.min, d.y.min)+across+ticks.String())
	if d.y.zeroLine {
		d.path("zero", "M"+d.position(d.x.min, 0)+across)
	}
}

func (d *drawing) series(s series) {
	var line []string
	var bars, marks strings.Builder
	for _, at := range thinned(s.points) {
		x, y := d.x.place(at.x), d.y.place(at.y)
		line = append(line, d.position(x, y))
		if s.marks || len(s.points) == 1 {
			marks.WriteString("M" + d.position(x, y) + penShapes[s.pen])
		}
		if at.interval != nil {
			low, high := d.position(x, d.y.place(at.interval[0])), d.position(x, d.y.place(at.interval[1]))
			bars.WriteString("M" + low + capShape + "L" + high + capShape)
			if at.cut {
				marks.WriteString("M" + high + arrowShape)
			}
		}
		if at.label != "" {
			d.text(d.along(x)+7, d.down(y)-3, "start", at.label)
		}
	}
	if s.line {
		d.path("curve "+string(s.pen), "M"+strings.Join(line, "L"))
	}
	d.path("bars "+string(s.pen), bars.String())
	d.path("marks "+string(s.pen), marks.String())
}

func (d *drawing) path(class, data string) {
	if data != "" {
		d.Paths = append(d.Paths, svgPath{class, data})
	}
}

func (d *drawing) text(x, y float64, anchor, text string) {
	d.Texts = append(d.Texts, svgText{fmt.Sprintf("%.1f %.1f", x, y), anchor, text})
}

// along and down turn a place on a scale into a coordinate of the canvas, whose origin is at the top left.
func (d *drawing) along(at float64) float64 { return d.left + d.x.share(at)*(d.right-d.left) }
func (d *drawing) down(at float64) float64  { return d.bottom - d.y.share(at)*(d.bottom-d.top) }

func (d *drawing) position(x, y float64) string {
	return fmt.Sprintf("%.1f %.1f", d.along(x), d.down(y))
}

// share is how far along the scale a place lies, from 0 to 1.
func (s scale) share(at float64) float64 { return min(1, max(0, (at-s.min)/(s.max-s.min))) }

// mostPoints keeps a line's size bounded; a chart is not this many pixels wide.
const mostPoints = 500

// thinned keeps evenly spaced points, the first and the last among them.
func thinned(points []point) []point {
	if len(points) <= mostPoints {
		return points
	}
	kept := make([]point, mostPoints)
	for i := range kept {
		kept[i] = points[i*(len(points)-1)/(mostPoints-1)]
	}
	return kept
}
