package main

import (
	"context"

	"github.com/jobhook/jobhook/internal/cli"
	"github.com/jobhook/jobhook/internal/demo"
)

type demoCmd struct {
	Serve bool   `help:"Then stay up with sample traffic, and print links to the portal and asynqmon."`
	Addr  string `default:"127.0.0.1:0" help:"Where --serve listens."`
}

type demoResult struct {
	Scenes []demo.Scene `json:"scenes"`
	Links  demo.Links   `json:"links,omitzero"`
}

func (c *demoCmd) Run(ctx context.Context, g *grammar) error {
	d, err := demo.Start(ctx, c.Addr)
	if err != nil {
		return err
	}
	defer d.Stop()

	var result demoResult
	for scene, err := range d.Play(ctx) {
		if err != nil {
			return err
		}
		result.Scenes = append(result.Scenes, scene)
		if !g.JSON {
			t := cli.NewTable()
			t.Linef("%d. %s", len(result.Scenes), scene.Title)
			for _, line := range scene.Lines {
				t.Linef("   %s", line)
			}
			t.Row()
			if err := t.Flush(); err != nil {
				return err
			}
		}
	}
	if c.Serve {
		if result.Links, err = d.Open(ctx); err != nil {
			return err
		}
	}
	err = cli.Print(g.Output, result, func(t *cli.Table) {
		t.Linef("All %d happened as they should.", len(result.Scenes))
		if c.Serve {
			t.Row()
			t.Row("Portal", result.Links.Portal)
			t.Row("asynqmon", result.Links.Queues)
			t.Row("API", result.Links.OpenAPI)
			t.Row("Operator key", result.Links.OperatorKey)
			t.Linef("asynqmon asks for the key as its password, under any name. Ctrl-C stops the demo.")
		}
	})
	if err != nil || !c.Serve {
		return err
	}
	return d.Traffic(ctx)
}
