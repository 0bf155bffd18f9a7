package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"paidonce/internal/db"
	"paidonce/internal/inbox"
	"paidonce/internal/owner/search"
	"paidonce/internal/owner/timeline"
	"paidonce/internal/parts"
	"paidonce/internal/stripe"
	"paidonce/internal/text"
)

func (env Env) events() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "events [ID]",
		Short: "List Stripe's events and what came of them, or show one",
		Long: "List events, newest first. Given an ID, " +
			"show that event with its timeline and its payload, in which secrets are hidden.",
		Example: "  paidonce events --state dead\n  paidonce events evt_123",
		Args:    cobra.MaximumNArgs(1),
	}
	state := choice(cmd, "state", inbox.States)
	page := paging(cmd)
	show := env.printer(cmd)
	cmd.RunE = env.withShop(func(ctx context.Context, s *parts.Parts, args []string) error {
		if len(args) == 1 {
			return showEvent(s.DB.Read(ctx), search.Clean(args[0]), show)
		}
		list, err := inbox.List(s.DB.Read(ctx), inbox.Filter{State: *state}, *page)
		if err != nil {
			return noSuch(err, "event", page.After)
		}
		return show(list, func(w io.Writer) {
			if len(list.Data) == 0 {
				fmt.Fprintln(w, "No events.")
				return
			}
			t := table{{"EVENT", "RECEIVED", "TYPE", "STATE", "OUTCOME"}}
			t = append(t, eventRows(list.Data)...)
			t.writeTo(w)
			if list.HasMore {
				writeMore(w, string(list.Data[len(list.Data)-1].ID))
			}
		})
	})
	return cmd
}

func eventRows(events []inbox.Event) (t table) {
	for _, e := range events {
		t.row(e.ID, e.ReceivedAt, e.Type, e.State, cmp.Or(e.LastError, e.Outcome))
	}
	return t
}

func showEvent(q db.Querier, id string, show printer) error {
	e, err := inbox.Get(q, stripe.ID(id))
	if err != nil {
		return noSuch(err, "event", id)
	}
	eventTimeline, timelineErr := timeline.OfEvent(q, e)
	payload, err := inbox.MaskedPayload(q, e)
	if err := errors.Join(timelineErr, err); err != nil {
		return err
	}
	report := struct {
		inbox.Event
		Timeline []timeline.Entry `json:"timeline"`
		Payload  jsontext.Value   `json:"payload"` // null if it is pruned or too long
	}{Event: e, Timeline: eventTimeline.Entries}
	if whole := jsontext.Value(payload); whole.IsValid() {
		report.Payload = whole
	}
	return show(report, func(w io.Writer) {
		t := table{{"Event", e.ID}, {"Type", e.Type}, {"State", e.State}, {"Deliveries", e.Deliveries}}
		t.fact("Outcome", e.Outcome)
		t.fact("Last error", e.LastError)
		t.writeTo(w)
		writeTimeline(w, eventTimeline.Entries)
		fmt.Fprintln(w, "\nPayload")
		for line := range strings.Lines(cmp.Or(payload, "It is no longer kept.")) {
			indent := len(line) - len(strings.TrimLeft(line, " "))
			fmt.Fprintln(w, line[:indent]+text.Line(line))
		}
	})
}
