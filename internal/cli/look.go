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
	"paidonce/internal/ledger"
	"paidonce/internal/outbox/alert"
	"paidonce/internal/owner"
	"paidonce/internal/owner/attention"
	"paidonce/internal/owner/search"
	"paidonce/internal/owner/timeline"
	"paidonce/internal/parts"
	"paidonce/internal/stripe"
	"paidonce/internal/text"
)

// itemsInStatus is how many items of each kind status lists.
const itemsInStatus = 10

type statusReport struct {
	owner.Status
	Attention []attention.Group `json:"attention"`
	Warnings  []string          `json:"warnings"`
}

func (env Env) status() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "status",
		Short:   "Show the shop in figures, and what needs attention",
		Example: "  paidonce status\n  paidonce status --check || echo 'look at the shop'",
		Args:    cobra.NoArgs,
	}
	check := cmd.Flags().Bool("check", false, "exit with 1 if anything needs attention")
	show := env.printer(cmd)
	cmd.RunE = env.withShop(func(ctx context.Context, s *parts.Parts, _ []string) error {
		q := s.DB.Read(ctx)
		status, statusErr := owner.ReadStatus(q, s.DB.Now())
		groups, groupsErr := s.Attention().Open(q, s.DB.Now(), itemsInStatus, alert.Kinds()...)
		warnings, err := s.Attention().Stranded(q)
		if err := errors.Join(statusErr, groupsErr, err); err != nil {
			return err
		}
		report := statusReport{status, groups, warnings}
		if err = show(report, report.write); err == nil && *check && len(groups)+len(warnings) > 0 {
			return errors.New("something needs attention")
		}
		return err
	})
	return cmd
}

func (r statusReport) write(w io.Writer) {
	when := func(t stripe.Time) any {
		if t == 0 {
			return "never"
		}
		return t.UTC()
	}
	table{
		{"Mode", cmp.Or(r.Mode, "not decided yet")},
		{"Orders", r.Orders},
		{"Unmatched payments", r.Unmatched},
		{"Events", r.Events},
		{"Repeats absorbed", r.Repeats},
		{"Jobs pending", r.JobsPending},
		{"Jobs dead", r.JobsDead},
		{"Last event", when(r.LastEvent)},
		{"Last catch-up", when(r.CaughtUp)},
	}.writeTo(w)
	if len(r.Attention)+len(r.Warnings) == 0 {
		fmt.Fprintln(w, "\nNothing needs attention.")
	}
	for _, warning := range r.Warnings {
		fmt.Fprintf(w, "\n%s\n", warning)
	}
	for _, group := range r.Attention {
		if writeItems(w, group.Data); group.HasMore {
			fmt.Fprintln(w, "\nThere are more like this.")
		}
	}
}

func writeItems(w io.Writer, items []attention.Item) {
	for _, item := range items {
		fmt.Fprintf(w, "\n! %s\n  %s\n", item.Title, text.Line(item.Text))
		if id := cmp.Or(string(item.Order), string(item.Object)); id != "" {
			fmt.Fprintf(w, "  See: paidonce orders %s\n", text.Line(id))
		} else if item.Event != "" {
			fmt.Fprintf(w, "  See: paidonce events %s\n", text.Line(string(item.Event)))
		}
		if item.Job != "" {
			fmt.Fprintf(w, "  Run it now: paidonce retry %s\n", item.Job)
		}
	}
}

func writeTimeline(w io.Writer, entries []timeline.Entry) {
	var t table
	for _, e := range entries {
		if e.Times > 1 {
			e.Text += fmt.Sprintf(" (%d times)", e.Times)
		}
		t.row(e.At, e.Title, e.Text)
	}
	t.section(w, "Timeline")
}

type ordersReport struct {
	db.List[ledger.Order]
	Subscriptions []ledger.Subscription     `json:"subscriptions,omitempty"`
	Unmatched     []ledger.UnmatchedPayment `json:"unmatched_payments,omitempty"`
	Events        []inbox.Event             `json:"events,omitempty"`
	TooMany       bool                      `json:"too_many,omitzero"`
	Timeline      []timeline.Entry          `json:"timeline,omitempty"` // if a search found one sale
	Attention     []attention.Item          `json:"attention,omitempty"`
}

func (env Env) orders() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "orders [SEARCH]",
		Short: "List or find orders; one order shows its timeline",
		Long: "List orders, newest first, or find them by an email, a name, a reference, any Stripe ID or a Dashboard address.\n" +
			"A search that finds one order shows it with its timeline. One that finds nothing exits with 1.",
		Example: "  paidonce orders --status disputed\n  paidonce orders buyer@example.com\n  paidonce orders pi_123 --json",
		Args:    cobra.ArbitraryArgs,
	}
	status, page, show := choice(cmd, "status", ledger.Statuses), paging(cmd), env.printer(cmd)
	cmd.RunE = env.withShop(func(ctx context.Context, s *parts.Parts, args []string) (err error) {
		q, found := s.DB.Read(ctx), new(search.Found)
		if len(args) > 0 {
			if found, err = search.Find(q, strings.Join(args, " ")); err != nil {
				return err
			}
		}
		r := ordersReport{Subscriptions: found.Subscriptions, Unmatched: found.Unmatched, Events: found.Events, TooMany: found.TooMany}
		if r.List, err = ledger.Orders(q, ledger.OrderFilter{Status: *status, Sales: found.Sales}, *page); err != nil {
			return noSuch(err, "order", page.After)
		}
		if len(args) > 0 {
			if err := r.addStory(q, s.Attention(), found.Stray); err != nil {
				return err
			}
		}
		if err = show(r, r.write); err == nil && len(args) > 0 && r.isEmpty() {
			return fmt.Errorf("nothing matches %q", found.Term)
		}
		return err
	})
	return cmd
}

func (r *ordersReport) isEmpty() bool {
	return len(r.Data)+len(r.Subscriptions)+len(r.Unmatched)+len(r.Events)+len(r.Timeline) == 0
}

// addStory adds the timeline if the report is of one sale.
func (r *ordersReport) addStory(q db.Querier, concerns attention.Reader, stray stripe.ID) (err error) {
	var sale int64
	switch {
	case len(r.Data) == 1 && !r.HasMore:
		sale = r.Data[0].Sale
	case len(r.Data) == 0 && len(r.Unmatched) == 1:
		sale = r.Unmatched[0].Sale
	case stray != "":
		if sale, err = ledger.SaleOf(q, stray); err != nil {
			return err
		}
	default:
		return nil
	}
	t, err := timeline.OfSale(q, sale)
	if err != nil {
		return err
	}
	r.Timeline = t.Entries
	r.Attention, err = concerns.OfSale(q, sale, t)
	return err
}

func (r ordersReport) write(w io.Writer) {
	if r.isEmpty() {
		fmt.Fprintln(w, "No orders.")
	} else if len(r.Data) == 1 && r.Timeline != nil {
		writeOrder(w, r.Data[0])
	} else if len(r.Data) > 0 {
		t := table{{"ORDER", "MADE", "STATUS", "AMOUNT", "BUYER", "REFERENCE"}}
		for _, o := range r.Data {
			t.row(o.ID, o.Created.UTC(), o.Status, o.Total, cmp.Or(o.Email, o.Name), o.Reference)
		}
		if t.writeTo(w); r.HasMore {
			writeMore(w, string(r.Data[len(r.Data)-1].ID))
		}
	}
	if r.TooMany {
		fmt.Fprintln(w, "\nSo much matches that some is left out. Give more of the name, or the email address.")
	}
	var subscriptions, unmatched table
	for _, s := range r.Subscriptions {
		subscriptions.row(s.ID, s.Created.UTC(), s.Status, s.Plan, s.Email)
	}
	for _, p := range r.Unmatched {
		unmatched.row(p.ID, p.Created.UTC(), p.Total, p.Email)
	}
	subscriptions.section(w, "Subscriptions")
	unmatched.section(w, "Payments without an order")
	eventRows(r.Events).section(w, "Events")
	writeTimeline(w, r.Timeline)
	writeItems(w, r.Attention)
}

func writeOrder(w io.Writer, o ledger.Order) {
	t := table{{"Order", o.ID}, {"Status", o.Status}, {"Made", o.Created.UTC()}, {"Amount", o.Total}}
	if o.AmountRefunded > 0 {
		t.row("Refunded", o.Total.Currency.Of(o.AmountRefunded))
	}
	t.fact("Repeats", o.DuplicateOf)
	t.fact("Name", o.Name)
	t.fact("Email", o.Email)
	t.fact("Reference", o.Reference)
	t.fact("Payment", o.PaymentIntent)
	t.fact("Invoice", o.Invoice)
	t.fact("Subscription", o.Subscription)
	for _, item := range o.Items {
		t.row("Item", fmt.Sprintf("%d × %s, %s", item.Quantity, cmp.Or(item.Description, item.Plan), o.Total.Currency.Of(item.Amount)))
	}
	t.writeTo(w)
}

func writeMore(w io.Writer, last string) {
	fmt.Fprintf(w, "\nThere are more: add --after %s\n", text.Line(last))
}

// noSuch names what was not found.
func noSuch(err error, what, id string) error {
	if errors.Is(err, db.ErrNotFound) {
		return fmt.Errorf("there is no %s %q", what, id)
	}
	return err
}

func (env Env) events() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "events [ID]",
		Short:   "List Stripe's events and what came of them, or show one",
		Long:    "List events, newest first. Given an ID, show that event with its timeline and its payload, in which secrets are hidden.",
		Example: "  paidonce events --state dead\n  paidonce events evt_123",
		Args:    cobra.MaximumNArgs(1),
	}
	state, page, show := choice(cmd, "state", inbox.States), paging(cmd), env.printer(cmd)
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
			} else if append(table{{"EVENT", "RECEIVED", "TYPE", "STATE", "OUTCOME"}}, eventRows(list.Data)...).writeTo(w); list.HasMore {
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
	story, storyErr := timeline.OfEvent(q, e)
	payload, err := inbox.MaskedPayload(q, e)
	if err := errors.Join(storyErr, err); err != nil {
		return err
	}
	report := struct {
		inbox.Event
		Timeline []timeline.Entry `json:"timeline"`
		Payload  jsontext.Value   `json:"payload"` // null if it is pruned or too long
	}{Event: e, Timeline: story.Entries}
	if whole := jsontext.Value(payload); whole.IsValid() {
		report.Payload = whole
	}
	return show(report, func(w io.Writer) {
		t := table{{"Event", e.ID}, {"Type", e.Type}, {"State", e.State}, {"Deliveries", e.Deliveries}}
		t.fact("Outcome", e.Outcome)
		t.fact("Last error", e.LastError)
		t.writeTo(w)
		writeTimeline(w, story.Entries)
		fmt.Fprintln(w, "\nPayload")
		for line := range strings.Lines(cmp.Or(payload, "It is no longer kept.")) {
			indent := len(line) - len(strings.TrimLeft(line, " "))
			fmt.Fprintln(w, line[:indent]+text.Line(line))
		}
	})
}
