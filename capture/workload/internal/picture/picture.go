// Package picture puts an image file into the form in which a chat holds it.
package picture

import (
	"bytes"
	"encoding/base64"
	"image"
	_ "image/gif" // each of these lets the package image read its format
	_ "image/jpeg"
	_ "image/png"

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
