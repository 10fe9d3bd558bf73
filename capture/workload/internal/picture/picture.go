// Package picture puts an image file into the form in which a chat holds it.
package picture

import (
	"bytes"
	"encoding/base64"
	"image"
	"image/draw"
	_ "image/gif" // each of these lets the package image read its format
	"image/jpeg"
	"image/png"
	"math/rand/v2"
	"strings"

	_ "golang.org/x/image/bmp"
	_ "golang.org/x/image/webp"
)

// Formats are those that URL takes, in words.
const Formats = "PNG, JPEG, GIF, WebP or BMP"

// URL is the data URL of a file, or empty if that is no image.
func URL(file []byte) string {
	_, format, err := image.DecodeConfig(bytes.NewReader(file))
	if err != nil {
		return ""
	}
	return "data:image/" + format + ";base64," + base64.StdEncoding.EncodeToString(file)
}

// Twin is a picture that no eye can tell from that of a data URL, and that an encoder rounds otherwise. Each seed gives
// another. It is empty if the picture cannot be read.
func Twin(url string, seed uint64) string {
	const mostPixels, quality = 1 << 26, 95 // a small file can claim a size that would take all memory
	_, encoded, _ := strings.Cut(url, ",")
	file, _ := base64.StdEncoding.DecodeString(encoded) // what is left of a broken one is no image
	if size, _, err := image.DecodeConfig(bytes.NewReader(file)); err != nil || size.Width*size.Height > mostPixels {
		return ""
	}
	original, format, err := image.Decode(bytes.NewReader(file))
	if err != nil {
		return ""
	}
	twin, random := image.NewNRGBA(original.Bounds()), rand.New(rand.NewPCG(seed, 0))
	draw.Draw(twin, twin.Rect, original, twin.Rect.Min, draw.Src)
	for pixel := 0; pixel < len(twin.Pix); pixel += 4 {
		for colour := range 3 {
			twin.Pix[pixel+colour] ^= uint8(random.Uint32() & 1)
		}
	}
	var written bytes.Buffer
	if format == "jpeg" {
		_ = jpeg.Encode(&written, twin, &jpeg.Options{Quality: quality}) // if either fails, URL finds no image
	} else {
		_ = png.Encode(&written, twin)
	}
	return URL(written.Bytes())
}
