package workload

import (
	"bytes"
	"cmp"
	"fmt"
	"image"
	"image/color"
	"image/png"
	"math/rand/v2"
	"regexp"

	json "github.com/goccy/go-json"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/capture/workload/internal/picture"
)

// Picture is the size in pixels of one that is generated.
type Picture struct{ Width, Height int }

// shownPictures are those of each request, the fewest pixels first. Encoders cut a picture into patches and tiles, and
// pad or resample what is left, so most sides are no multiple of anything.
var shownPictures = [][]Picture{
	{{37, 61}}, {{129, 65}}, {{97, 301}}, {{224, 224}}, {{333, 200}}, {{255, 383}}, {{1030, 140}}, {{447, 449}},
	{{512, 512}}, {{700, 520}}, {{641, 900}, {120, 45}},
}

// PictureRequests is how many requests the phase of images has, if all fit the server.
var PictureRequests = len(shownPictures)

var pictureQuestions = []string{
	"Describe this picture.", "What does this remind you of?", "Which shapes and colours are there, and where?",
	"Write a short story about this.",
}

// Pictures makes the first so many requests of the phase of images.
func Pictures(source Source, count int) Set {
	const phase, level, tokens = "images", 4, 32
	supplement := record.Supplement{Phase: phase, Level: level, Pictures: count}
	set := Set{Phases: []string{phase}, Supplements: []record.Supplement{supplement}}
	for i, pictures := range shownPictures[:count] {
		set.Requests = append(set.Requests, record.Request{
			ID: fmt.Sprintf("%s-%d-%dx%d", phase, i+1, pictures[0].Width, pictures[0].Height), Phase: phase,
			Messages:  Shown(pictureQuestions[i%len(pictureQuestions)], source.Seed+int64(i), pictures...),
			MaxTokens: source.atMost(tokens),
		})
	}
	return set
}

// Shown is a chat that asks about some generated pictures.
func Shown(question string, seed int64, pictures ...Picture) json.RawMessage {
	var parts [][]byte
	for i, size := range pictures {
		parts = append(parts, imagePart(picture.URL(size.draw(rand.New(rand.NewPCG(uint64(seed), uint64(i)))))))
	}
	content := encodeArray(append(parts, textPart(question)))
	return encodeArray([][]byte{object{{"role", quote("user")}, {"content", content}}.encode()})
}

var pictureURL = regexp.MustCompile(`data:image/\w+;base64,[\w+/=]+`)

// PictureTwin is a request with the lowest bits of its pictures drawn afresh, which does for their rounding what a lead
// does for a text's. It is nil unless all its media are pictures that can be read.
func PictureTwin(request record.Request, run int) *record.Request {
	redrawn := 0
	request.Messages = pictureURL.ReplaceAllFunc(request.Messages, func(url []byte) []byte {
		twin := picture.Twin(string(url), uint64(run))
		if twin == "" {
			return url
		}
		redrawn++
		return []byte(twin)
	})
	if redrawn < request.Media() {
		return nil
	}
	return &request
}

// draw gives a PNG of discs, boxes and striped boxes on a gradient, so that no two patches are alike.
func (p Picture) draw(random *rand.Rand) []byte {
	const shapes, stripe = 12, 5
	canvas := image.NewNRGBA(image.Rect(0, 0, p.Width, p.Height))
	for y := range p.Height {
		for x := range p.Width {
			canvas.Set(x, y, color.NRGBA{uint8(255 * x / p.Width), uint8(255 * y / p.Height), 200, 255})
		}
	}
	for shape := range shapes {
		centre := image.Pt(random.IntN(p.Width), random.IntN(p.Height))
		radius, bits := 3+random.IntN(min(p.Width, p.Height)/4), random.Uint32()
		box := image.Rect(-radius, -radius, radius, radius).Add(centre).Intersect(canvas.Rect)
		for y := box.Min.Y; y < box.Max.Y; y++ {
			for x := box.Min.X; x < box.Max.X; x++ {
				dx, dy := x-centre.X, y-centre.Y
				if []bool{dx*dx+dy*dy < radius*radius, true, (x+y)/stripe%2 == 0}[shape%3] {
					canvas.Set(x, y, color.NRGBA{uint8(bits), uint8(bits >> 8), uint8(bits >> 16), 255})
				}
			}
		}
	}
	var file bytes.Buffer
	_ = png.Encode(&file, canvas) // a buffer takes any write
	return file.Bytes()
}

// atMost is a built-in length of answer, or an explicit --max-tokens that is shorter.
func (s Source) atMost(tokens int) int {
	if s.ForceMaxTokens {
		return min(tokens, cmp.Or(s.MaxTokens, tokens))
	}
	return tokens
}
