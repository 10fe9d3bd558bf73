package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"

	"github.com/urfave/cli/v3"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/cmd/inferpair/internal/config"
)

func (a *app) initCommand() *cli.Command {
	return &cli.Command{
		Name:        "init",
		Usage:       "write a commented config file; in a llama.cpp, vLLM or SGLang checkout, one that runs as it stands",
		Description: "Example:\n  inferpair init --model ~/model.gguf",
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "model", Usage: "`PATH` or name of the model (default: $MODEL at each run)", TakesFile: true},
			&cli.StringFlag{Name: "output", Value: config.DefaultFile, TakesFile: true,
				Usage: "`FILE` to create, or - for standard output"},
		},
		Action: func(ctx context.Context, cmd *cli.Command) error {
			keys, next, err := findOut(ctx, cmd.String("model"))
			if err = cmp.Or(noArguments(cmd), err); err != nil {
				return err
			}
			path := cmd.String("output")
			if path == "-" {
				_, err := io.WriteString(a.stdout, config.Template(keys))
				return err
			}
			file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
			if errors.Is(err, fs.ErrExist) {
				return fmt.Errorf("%s exists already and is left as it is; choose another --output", path)
			}
			if err != nil {
				return err
			}
			_, err = file.WriteString(config.Template(keys))
			if err = errors.Join(err, file.Close()); err == nil {
				fmt.Fprintf(a.stdout, "Wrote %s. %s\n", path, next)
			}
			return err
		},
	}
}

// findOut gives the keys that suit the working folder, and what the user has to do next.
func findOut(ctx context.Context, model string) (keys map[string]string, next string, err error) {
	const toDo = "Set the two servers in it, then: inferpair run"
	found, word, run := projectHere(), record.CommandLine(model), "inferpair run"
	switch {
	case found == nil && model != "":
		return nil, "", errors.New("--model is for the top folder of a llama.cpp, vLLM or SGLang checkout, and this is none")
	case found == nil:
		return config.UsualURLs, toDo, nil
	case model == "":
		word, run = `"$MODEL"`, "MODEL=PATH inferpair run"
	}
	if keys, err = found.settings(ctx, word); err != nil {
		return config.UsualURLs, fmt.Sprintf("This is %s without git's history. %s", found.name, toDo), nil
	}
	return keys, fmt.Sprintf("This is %s, so it tests your working tree against %s\n  build: %s\n  start: %s\nNext: %s",
		found.name, strings.TrimSuffix(keys["source.git"], "..."), keys["source.build"], keys["servers.cmd"], run), nil
}
