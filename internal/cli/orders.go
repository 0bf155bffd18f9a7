package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"paidonce/internal/db"
	"paidonce/internal/inbox"
	"paidonce/internal/ledger"
	"paidonce/internal/owner/attention"
	"paidonce/internal/owner/search"
	"paidonce/internal/owner/timeline"
	"paidonce/internal/parts"
	"paidonce/internal/stripe"
)

type ordersReport struct {
	db.List[ledger.Order]
	Subscriptions []ledger.Subscription     `json:"subscriptions,omitempty"`
	Unmatched     []ledger.UnmatchedPayment `json:"unmatched_payments,omitempty"`
	Others        []ledger.OtherSale        `json:"other_sales,omitempty"`
	Events        []inbox.Event             `json:"events,omitempty"`
	TooMany       bool                      `json:"too_many,omitzero"`
	Timeline      []timeline.Entry          `json:"timeline,omitempty"` // if a search found one sale
	Attention     []attention.Item          `json:"attention,omitempty"`
}

func (env Env) orders() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "orders [SEARCH]",
		Short: "List or find orders; one order shows its timeline",
		Long: "List orders, newest first, or find them by an email, " +
			"any word of a name, a reference,\nan invoice number, a licence key, any Stripe ID or a Dashboard address.\n" +
			"A search that finds one order shows it with its timeline. One that finds nothing exits with 1.",
		Example: "  paidonce orders --status disputed\n" +
			"  paidonce orders buyer@example.com\n  paidonce orders pi_123 --json",
		Args: cobra.ArbitraryArgs,
	}
	status := choice(cmd, "status", ledger.Statuses)
	page := paging(cmd)
	show := env.printer(cmd)
	cmd.RunE = env.withShop(func(ctx context.Context, s *parts.Parts, args []string) (err error) {
		q, found := s.DB.Read(ctx), new(search.Found)
		if len(args) > 0 {
			found, err = search.Find(q, strings.Join(args, " "))
			if err != nil {
				return err
			}
		}
		r := ordersReport{
			Subscriptions: found.Subscriptions,
			Unmatched:     found.Unmatched,
			Others:        found.Others,
			Events:        found.Events,
			TooMany:       found.TooMany,
		}
		r.List, err = ledger.Orders(q, ledger.OrderFilter{Status: *status, Sales: found.Sales}, *page)
		if err != nil {
			return noSuch(err, "order", page.After)
		}
		if err := s.Ledger.Pages.LinkAll(q, r.Data); err != nil {
			return err
		}
		if found.Single {
			if err := r.addTimeline(q, s.Attention(), found.Stray); err != nil {
				return err
			}
		}
		err = show(r, r.write)
		if err == nil && len(args) > 0 && r.isEmpty() {
			return fmt.Errorf("nothing matches %q", found.Term)
		}
		return err
	})
	return cmd
}

func (r *ordersReport) isEmpty() bool {
	return len(r.Data)+len(r.Subscriptions)+len(r.Unmatched)+len(r.Others)+len(r.Events)+len(r.Timeline) == 0
}

// addTimeline adds the timeline to a report of one sale.
func (r *ordersReport) addTimeline(q db.Querier, reader attention.Reader, stray stripe.ID) (err error) {
	var sale int64
	switch {
	case len(r.Data) == 1:
		sale = r.Data[0].Sale
	case len(r.Data) == 0 && len(r.Unmatched) == 1:
		sale = r.Unmatched[0].Sale
	case stray != "":
		sale, err = ledger.SaleOf(q, stray)
		if err != nil {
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
	r.Attention, err = reader.OfSale(q, sale, t)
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
		t.writeTo(w)
		if r.HasMore {
			writeMore(w, string(r.Data[len(r.Data)-1].ID))
		}
	}
	if r.TooMany {
		fmt.Fprintln(w, "\nSo much matches that some is left out. Give more of the name, or the email address.")
	}
	var subscriptions, unmatched, others table
	for _, s := range r.Subscriptions {
		subscriptions.row(s.ID, s.Created.UTC(), s.Status, s.Plan, s.Email)
	}
	for _, p := range r.Unmatched {
		unmatched.row(p.ID, p.Created.UTC(), p.Total, p.Email)
	}
	for _, s := range r.Others {
		others.row(s.ID, s.Created.UTC(), s.Total, s.Email, s.Source)
	}
	subscriptions.section(w, "Subscriptions")
	unmatched.section(w, "Payments without an order")
	others.section(w, "Other apps' sales, kept apart (see: paidonce sources)")
	eventRows(r.Events).section(w, "Events")
	writeTimeline(w, r.Timeline)
	writeItems(w, r.Attention)
}

func writeOrder(w io.Writer, o ledger.Order) {
	t := table{{"Order", o.ID}, {"Status", o.Status}, {"Made", o.Created.UTC()}, {"Amount", o.Total}}
	if o.AmountRefunded > 0 {
		t.row("Refunded", o.Total.Currency.Of(o.AmountRefunded))
	}
	if o.PaidAt != 0 {
		t.row("Paid", o.PaidAt.UTC())
	}
	t.fact("Repeats", o.DuplicateOf)
	t.fact("Name", o.Name)
	t.fact("Email", o.Email)
	t.fact("Reference", o.Reference)
	t.fact("Payment", o.PaymentIntent)
	t.fact("Invoice", o.Invoice)
	t.fact("Subscription", o.Subscription)
	t.fact("Invoice number", o.InvoiceNumber)
	t.fact("Phone", o.Phone)
	for _, fact := range append(o.TaxNumbers(), o.Answers()...) {
		t.row(fact.Label, fact.Value)
	}
	t.writeTo(w)

	var lines table
	for _, line := range o.Lines() {
		lines.row(line, line.Amount)
	}
	lines.row("Total", o.Total)
	if o.AmountTaxIncluded != 0 {
		lines.row("Includes tax of", o.TaxIncluded())
	}
	if presented := o.Presented(); presented != nil {
		lines.row("In the buyer's currency", presented)
	}
	lines.section(w, "Items")
}
