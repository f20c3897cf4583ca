package main

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/jobhook/jobhook/delivery"
	"github.com/jobhook/jobhook/internal/cli"
	"github.com/jobhook/jobhook/internal/ops"
	"github.com/jobhook/jobhook/internal/printable"
)

type deadCmd struct {
	List   deadListCmd   `cmd:"" help:"List dead letters, newest first."`
	Show   deadShowCmd   `cmd:"" help:"Show one, with its payload and the reply."`
	Export deadExportCmd `cmd:"" help:"Print them as JSON Lines, oldest first."`
	Replay deadReplayCmd `cmd:"" help:"Send them again, with the same body and delivery id."`
	Clear  deadClearCmd  `cmd:"" help:"Delete them for good."`
}

// deadFilter is the flags that pick dead letters.
type deadFilter struct {
	about
	Status     string     `placeholder:"CODE" help:"Only those whose last reply had this HTTP status, or none for no reply."`
	Since      cli.Moment `placeholder:"TIME" help:"Only those that failed since: an RFC 3339 time, a day in UTC, or an age such as 2h."`
	Until      cli.Moment `placeholder:"TIME" help:"Only those that failed before."`
	Unreplayed bool       `help:"Only those that have not been replayed."`
}

func (f deadFilter) filter() (delivery.Filter, error) {
	eventType, err := f.eventType()
	filter := delivery.Filter{
		RegistrationID: f.Registration, JobID: f.Job, EventType: eventType,
		Since: f.Since.Time, Until: f.Until.Time, Unreplayed: f.Unreplayed,
	}
	if strings.EqualFold(f.Status, "none") {
		filter.Status = new(0)
	} else if f.Status != "" {
		status, err := strconv.Atoi(f.Status)
		if err != nil || status < 100 || status > 999 {
			return filter, fmt.Errorf("--status: %.40q is not an HTTP status such as 503, or none", f.Status)
		}
		filter.Status = &status
	}
	return filter, err
}

// deadProgress returns a bar for work on the tenant's dead letters that match filter.
func deadProgress(ctx context.Context, o *ops.Ops, what string, t forTenant, filter delivery.Filter) *cli.Progress {
	count, _ := o.DeadLetters.Count(ctx, t.Tenant) // the work itself will report a fault
	switch filter {
	case delivery.Filter{}:
		return cli.NewProgress(what, count.Total)
	case delivery.Filter{Unreplayed: true}:
		return cli.NewProgress(what, count.Unreplayed)
	default:
		return cli.NewProgress(what, cli.Unknown)
	}
}

type deadListCmd struct {
	forTenant
	deadFilter
	Limit uint `placeholder:"N" help:"Show only the newest so many."`
}

func (c *deadListCmd) Run(ctx context.Context, g *grammar, o *ops.Ops) error {
	filter, err := c.filter()
	if err != nil {
		return err
	}
	columns := []string{"ID", "FAILED", "ENDPOINT", "JOB", "EVENT", "ATTEMPTS", "REPLAYED", "LAST ERROR"}
	list := cli.NewList(g.Output, columns, func(d delivery.DeadLetter) []string {
		return []string{
			d.ID, cli.When(d.FailedAt), d.RegistrationID, d.JobID, string(d.EventType),
			strconv.Itoa(d.Attempts), yesOrNo(d.Replayed), printable.Clip(d.LastError, 100),
		}
	})
	progress := deadProgress(ctx, o, "Listing", c.forTenant, filter).UnlessPrinting()
	defer progress.Close()
	for page, err := range o.DeadLetters.Pages(ctx, c.Tenant, delivery.Query{Filter: filter, Payloads: g.JSON}) {
		if err != nil {
			return err
		}
		for _, letter := range page {
			if err := list.Add(letter); err != nil {
				return err
			}
			if list.Count == int(c.Limit) {
				return list.Close("")
			}
		}
		progress.Add(len(page))
	}
	return list.Close("No dead letters match.")
}

func yesOrNo(yes bool) string {
	if yes {
		return "yes"
	}
	return "no"
}

type deadShowCmd struct {
	forTenant
	ID string `arg:"" help:"The dead letter's id."`
}

func (c *deadShowCmd) Run(ctx context.Context, g *grammar, o *ops.Ops) error {
	d, err := o.DeadLetters.Get(ctx, c.Tenant, c.ID)
	if err != nil {
		return err
	}
	return cli.Print(g.Output, d, func(t *cli.Table) {
		t.Row("id", d.ID)
		t.Row("registration", d.RegistrationID)
		t.Row("failed", cli.When(d.FailedAt))
		t.Row("attempts", strconv.Itoa(d.Attempts))
		t.Row("last error", d.LastError)
		if d.LastReply != "" {
			t.Row("last reply", d.LastReply)
		}
		t.Row("replayed", yesOrNo(d.Replayed))
		t.Row("payload", string(d.Payload))
	})
}

type deadExportCmd struct {
	forTenant
	deadFilter
}

func (c *deadExportCmd) Run(ctx context.Context, o *ops.Ops) error {
	filter, err := c.filter()
	if err != nil {
		return err
	}
	progress := deadProgress(ctx, o, "Exporting", c.forTenant, filter).UnlessPrinting()
	defer progress.Close()
	out := bufio.NewWriter(os.Stdout)
	for page, err := range o.DeadLetters.Pages(ctx, c.Tenant, delivery.Query{Filter: filter, OldestFirst: true, Payloads: true}) {
		if err != nil {
			return err
		}
		for _, letter := range page {
			if err := cli.WriteJSON(out, letter); err != nil {
				return err
			}
		}
		progress.Add(len(page))
	}
	return out.Flush()
}
