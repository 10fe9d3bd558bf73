package report

import (
	"bytes"
	"fmt"
	"html/template"
	"image/color"
	"math"
	"regexp"
	"slices"
	"strings"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgsvg"
)

// chart is one figure. Its title and series names go through the page's template;
// the drawing itself holds only numbers and our own words.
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

// canvases match that room, so that the type is about as large in every chart.
var canvases = map[size]vg.Point{third: {X: 330, Y: 190}, quarter: {X: 250, Y: 170}, wide: {X: 560, Y: 320}}

type series struct {
	Name   string // in the legend; empty to stay out of it
	Pen    pen
	points []point
	line   bool
	marks  bool
	labels []string // beside the points
}

type point struct {
	x, y     float64
	interval *[2]float64 // of y
	cut      bool        // the interval goes on above what is drawn
}

// Key names the series' classes in the legend.
func (s series) Key() string {
	if s.line {
		return "line " + string(s.Pen)
	}
	return "mark " + string(s.Pen)
}

// pen tells series apart by dash and shape as well as by colour. Its name is a class in page.css.
type pen string

const (
	stockPen   pen = "stock"
	patchedPen pen = "patched"
	marginPen  pen = "margin"
	inkPen     pen = "ink"
	gridPen    pen = "grid"
)

var sidePens = [2]pen{stockPen, patchedPen}

var allPens = []pen{stockPen, patchedPen, marginPen, inkPen, gridPen}

// color is a placeholder that themed replaces by the page's variable, so that one drawing serves light, dark and print.
func (p pen) color() color.NRGBA { return color.NRGBA{B: uint8(slices.Index(allPens, p) + 1), A: 255} }

var (
	penDashes = map[pen][]vg.Length{stockPen: {5, 3}, marginPen: {1.5, 2.5}}
	penShapes = map[pen]draw.GlyphDrawer{stockPen: draw.CircleGlyph{}, patchedPen: draw.BoxGlyph{},
		marginPen: diamond{}}
)

// diamond is a third solid shape; the library's triangle is kept for arrows.
type diamond struct{}

func (diamond) DrawGlyph(canvas *draw.Canvas, style draw.GlyphStyle, at vg.Point) {
	across, up := vg.Point{X: 1.4 * style.Radius}, vg.Point{Y: 1.4 * style.Radius}
	canvas.FillPolygon(style.Color, []vg.Point{at.Add(across), at.Add(up), at.Sub(across), at.Sub(up)})
}

// mostPoints keeps a line's size bounded; a chart is not this many pixels wide.
const mostPoints = 500

// drawable drops the empty series, and reports whether more than a margin's line is left.
func (c *chart) drawable() bool {
	c.Series = slices.DeleteFunc(c.Series, func(s series) bool { return len(s.points) == 0 })
	return slices.ContainsFunc(c.Series, func(s series) bool { return s.marks || s.Pen != marginPen })
}

func (s *series) add(x float64, y *float64, interval *[2]float64) {
	if y == nil || !plottable(x) || !plottable(*y) {
		return
	}
	if interval != nil && !(plottable(interval[0]) && plottable(interval[1])) {
		interval = nil
	}
	s.points = append(s.points, point{x: x, y: *y, interval: interval})
}

func plottable(value float64) bool { return math.Abs(value) < 1e15 }

// cutBars ends the bars at twice the largest value, or at atLeast if that is more.
// An interval from two runs can be a thousand times its value, and would flatten everything else.
func (c *chart) cutBars(atLeast float64) *chart {
	ceiling := atLeast
	for _, current := range c.Series {
		for _, at := range current.points {
			ceiling = max(ceiling, 2*math.Abs(at.y))
		}
	}
	for _, current := range c.Series {
		for i, at := range current.points {
			if at.interval != nil && at.interval[1] > ceiling {
				current.points[i].interval, current.points[i].cut = &[2]float64{at.interval[0], ceiling}, true
			}
		}
	}
	return c
}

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

// SVG draws the chart.
func (c *chart) SVG() (template.HTML, error) {
	var xs, ys []float64
	for _, current := range c.Series {
		for _, at := range current.points {
			xs, ys = append(xs, at.x), append(ys, at.y)
			if at.interval != nil {
				ys = append(ys, at.interval[:]...)
			}
		}
	}
	x, y := c.x(xs), c.y(ys)
	figure := plot.New()
	figure.BackgroundColor = nil
	figure.X.Label.Text = c.xLabel
	grid := plotter.NewGrid()
	grid.Vertical.Color, grid.Horizontal.Color = nil, gridPen.color()
	grid.Horizontal.Width = 0.75
	figure.Add(grid)
	if y.zeroLine {
		figure.Add(&plotter.Line{XYs: plotter.XYs{{X: x.min}, {X: x.max}},
			LineStyle: draw.LineStyle{Color: inkPen.color(), Width: 1}})
	}
	// Dashed lines go on top, so that both show where two coincide.
	solidFirst := func(a, b series) int { return len(penDashes[a.Pen]) - len(penDashes[b.Pen]) }
	for _, current := range slices.SortedStableFunc(slices.Values(c.Series), solidFirst) {
		if err := current.addTo(figure, x, y); err != nil {
			return "", fmt.Errorf("draw %q: %w", c.Title, err)
		}
	}
	x.applyTo(&figure.X)
	y.applyTo(&figure.Y)
	figure.Y.Width, figure.Y.Tick.Width, figure.Y.Tick.Length = 0, 0, 2

	width, height := canvases[c.Size].X, canvases[c.Size].Y
	canvas := vgsvg.New(width, height)
	figure.Draw(draw.Crop(draw.New(canvas), 2, -6, 2, -4))
	var drawing bytes.Buffer
	if _, err := canvas.WriteTo(&drawing); err != nil {
		return "", fmt.Errorf("draw %q: %w", c.Title, err)
	}
	return themed(drawing.String(), width, height), nil
}

func (s series) addTo(figure *plot.Plot, x, y scale) error {
	var positions, arrows plotter.XYs
	var bars struct {
		plotter.XYs
		plotter.YErrors
	}
	for _, at := range thinned(s.points) {
		position := plotter.XY{X: x.place(at.x), Y: y.place(at.y)}
		positions = append(positions, position)
		if at.interval != nil {
			// A bar is drawn from its own middle, since an estimate need not lie inside its interval.
			low, high := y.place(at.interval[0]), y.place(at.interval[1])
			bars.XYs = append(bars.XYs, plotter.XY{X: position.X, Y: (low + high) / 2})
			bars.YErrors = append(bars.YErrors, struct{ Low, High float64 }{(high - low) / 2, (high - low) / 2})
			if at.cut {
				arrows = append(arrows, plotter.XY{X: position.X, Y: high})
			}
		}
	}
	if s.line {
		figure.Add(&plotter.Line{XYs: positions,
			LineStyle: draw.LineStyle{Color: s.Pen.color(), Width: 1.6, Dashes: penDashes[s.Pen]}})
	}
	if len(bars.XYs) > 0 {
		figure.Add(&plotter.YErrorBars{XYs: bars.XYs, YErrors: bars.YErrors, CapWidth: 7,
			LineStyle: draw.LineStyle{Color: s.Pen.color(), Width: 1.2}})
	}
	if len(arrows) > 0 {
		figure.Add(&plotter.Scatter{XYs: arrows,
			GlyphStyle: draw.GlyphStyle{Color: s.Pen.color(), Radius: 5, Shape: draw.PyramidGlyph{}}})
	}
	if s.marks || len(positions) == 1 {
		figure.Add(&plotter.Scatter{XYs: positions,
			GlyphStyle: draw.GlyphStyle{Color: s.Pen.color(), Radius: 3.2, Shape: penShapes[s.Pen]}})
	}
	if len(s.labels) == len(positions) {
		labels, err := plotter.NewLabels(plotter.XYLabels{XYs: positions, Labels: s.labels})
		if err != nil {
			return err
		}
		labels.Offset = vg.Point{X: 7, Y: 3}
		figure.Add(labels)
	}
	return nil
}

var (
	svgOpening = regexp.MustCompile(`(?s)^.*?<svg[^>]*>`)
	svgFont    = regexp.MustCompile(`font-(family|variant|weight|style):[^;"]*;?`)
)

// themed makes a stand-alone drawing an element of the page, in the page's colours and font.
func themed(drawing string, width, height vg.Length) template.HTML {
	var colors []string
	for _, pen := range allPens {
		colors = append(colors, fmt.Sprintf("#0000%02X", pen.color().B), "var(--"+string(pen)+")")
	}
	body := svgFont.ReplaceAllString(svgOpening.ReplaceAllString(drawing, ""), "")
	return template.HTML(fmt.Sprintf(`<svg viewBox="0 0 %g %g" aria-hidden="true">%s`, width, height,
		strings.NewReplacer(colors...).Replace(body)))
}
