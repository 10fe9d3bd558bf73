package record

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"unicode"

	json "github.com/goccy/go-json"
)

// sealManifest encodes a manifest with its checksum.
func sealManifest(manifest Manifest) ([]byte, error) {
	manifest.Checksum = ""
	data, err := json.MarshalIndent(manifest, "", "  ")
	if err != nil {
		return nil, err
	}
	manifest.Checksum = manifestChecksum(data, "")
	data, err = json.MarshalIndent(manifest, "", "  ")
	return append(data, '\n'), err
}

// manifestChecksum hashes the stored text, so that later releases need not encode it the same way.
// White space is left out, so a checkout that converts line ends does no harm.
func manifestChecksum(data []byte, stated string) string {
	data = bytes.Replace(data, []byte(stated), nil, 1)
	sum := sha256.Sum256(bytes.Join(bytes.FieldsFunc(data, unicode.IsSpace), nil))
	return hex.EncodeToString(sum[:])
}

func verifyFile(dir string, file File) error {
	if !filepath.IsLocal(file.Name) {
		return fmt.Errorf("the manifest names %q, which is outside the capture", file.Name)
	}
	stored, err := openRegular(filepath.Join(dir, file.Name))
	if err != nil {
		return err
	}
	defer stored.Close()
	hash := sha256.New()
	if _, err := io.Copy(hash, stored); err != nil {
		return err
	}
	if hex.EncodeToString(hash.Sum(nil)) != file.SHA256 {
		return fmt.Errorf("%s was truncated or altered: it does not match its checksum", file.Name)
	}
	return nil
}

// openRegular refuses pipes and devices, which would block or never end.
func openRegular(path string) (*os.File, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is not a regular file", path)
	}
	return os.Open(path)
}
