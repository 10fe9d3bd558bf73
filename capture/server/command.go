package server

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/inferpair/inferpair/capture/record"
)

// This file reads what a server's command shows of where the server runs, and with what.

var (
	// launcher matches a program that starts the server elsewhere, where neither variables nor files reach it unasked.
	launcher = regexp.MustCompile(`(?:^|[\s;&|(/])(ssh|docker|podman|nerdctl|kubectl)\s`)
	variable = regexp.MustCompile(`^[A-Za-z_]\w*=`)
)

// launchedBy is the name of the launcher, or is empty.
func (t Target) launchedBy() string {
	return append(launcher.FindStringSubmatch(t.Command), "", "")[1]
}

// Export has a target's command set some variables, each given as NAME=VALUE. As part of the command they are stored,
// compared, screened and repeated with it.
func (t *Target) Export(settings []string) error {
	for _, setting := range settings {
		name, _, _ := strings.Cut(setting, "=")
		switch by := t.launchedBy(); {
		case !variable.MatchString(setting): // it is not echoed, since it may be a credential
			return errors.New("give each of its variables as NAME=VALUE")
		case !t.Managed():
			return errors.New("variables reach only a server that inferpair starts; give --cmd")
		case by != "" && !regexp.MustCompile(`\b`+name+`\b`).MatchString(t.Command):
			return fmt.Errorf("%s would not pass %s on to the server, so name it in the command, "+
				`as with "-e %[2]s" for a container or "%[2]s=$%[2]s" over SSH`, by, name)
		}
	}
	if len(settings) > 0 {
		t.Command = "export " + record.CommandLine(settings...) + "\n" + t.Command
	}
	return nil
}
