package main

import (
	"errors"
	"os"
	"path/filepath"

	"github.com/inferpair/inferpair/capture/record"
)

// keepCapture copies a capture for fixtures/kernels, without its logs and without what names the machine's folders.
func keepCapture(from, to string) error {
	if err := os.CopyFS(to, os.DirFS(from)); err != nil {
		return err
	}
	writer, err := record.NewWriter(to, true)
	if err != nil {
		return err
	}
	server := &writer.Server
	writer.Invocation, writer.Out, server.Command, server.ProgramDigest, server.ModelDigest = nil, "", "", nil, nil
	delete(server.Settings, "model_path")
	for i := range writer.Starts {
		writer.Starts[i].Log = ""
	}
	return errors.Join(writer.Save(), writer.Close(), os.RemoveAll(filepath.Join(to, "logs")))
}
