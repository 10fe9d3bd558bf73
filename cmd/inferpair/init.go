package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/urfave/cli/v3"

	"github.com/inferpair/inferpair/cmd/inferpair/internal/config"
)

func (a *app) initCommand() *cli.Command {
	return &cli.Command{
		Name:        "init",
		Usage:       "write a commented config file",
		Description: "Example:\n  inferpair init",
		Flags: []cli.Flag{&cli.StringFlag{Name: "output", Value: config.DefaultFile,
			Usage: "`FILE` to create, or - for standard output", TakesFile: true}},
		Action: func(_ context.Context, cmd *cli.Command) error {
			if err := noArguments(cmd); err != nil {
				return err
			}
			path := cmd.String("output")
			if path == "-" {
				_, err := io.WriteString(a.stdout, config.Template())
				return err
			}
			file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
			if errors.Is(err, fs.ErrExist) {
				return fmt.Errorf("%s exists already and is left as it is; choose another --output", path)
			}
			if err != nil {
				return err
			}
			_, err = file.WriteString(config.Template())
			if err = errors.Join(err, file.Close()); err == nil {
				fmt.Fprintf(a.stdout, "Wrote %s. Set the two servers in it, then: inferpair run --out result\n", path)
			}
			return err
		},
	}
}
