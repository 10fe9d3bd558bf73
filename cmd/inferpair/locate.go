package main

import "github.com/urfave/cli/v3"

func (a *app) locateCommand() *cli.Command { return &cli.Command{Name: "locate", Hidden: true} }
