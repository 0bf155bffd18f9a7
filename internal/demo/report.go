package demo

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"paidonce/internal/demo/standin"
	"paidonce/internal/ledger"
	"paidonce/internal/outbox"
)

type tally struct{ deliveries, events, orders int }

func (t tally) plus(u tally) tally {
	return tally{t.deliveries + u.deliveries, t.events + u.events, t.orders + u.orders}
}

// row is what the database held, in all, after a part of the story.
type row struct {
	what string
	tally
}

// report is what came of the story.
type report struct {
	played        tally // by the script
	rows          []row
	forgeryStatus int
	callbacks     []standin.Callback
	mails         []standin.Mail
	benefitsOrder ledger.Order
}

func (r *report) stored() tally { return r.rows[len(r.rows)-1].tally }

// received is what a stand-in accepted of one kind.
type received struct {
	count  int
	latest string
}

func (r *report) callbacksByType() map[outbox.MessageType]received {
	byType := map[outbox.MessageType]received{}
	for _, c := range r.callbacks {
		t := outbox.MessageType(c.Type)
		byType[t] = received{byType[t].count + 1, c.Data.ID}
	}
	return byType
}

func (r *report) mailsByKind() map[outbox.MailKind]received {
	byKind := map[outbox.MailKind]received{}
	for _, m := range r.mails {
		name, _, _ := strings.Cut(strings.TrimPrefix(m.MessageID, "<"), ".")
		kind := outbox.MailKind(name)
		byKind[kind] = received{byKind[kind].count + 1, m.Subject}
	}
	return byKind
}

// audit compares what the server and the stand-ins hold with what the script played.
func (r *report) audit() error {
	var mistakes []error
	want := func(what string, have, want int) {
		if have != want {
			mistakes = append(mistakes, fmt.Errorf("the demo's count of %s is %d and should be %d", what, have, want))
		}
	}
	stored, fulfilled := r.stored(), r.played.orders-doublePayments
	want("deliveries", stored.deliveries, r.played.deliveries)
	want("events", stored.events, r.played.events)
	want("orders", stored.orders, r.played.orders)
	want("order.paid callbacks", r.callbacksByType()[outbox.OrderPaid].count, fulfilled-stuckCallbacks)
	want("receipts", r.mailsByKind()[outbox.Receipt].count, fulfilled-deadReceipts)
	given := r.benefitsOrder.Benefits
	want("downloads", len(given.Files), 1)
	want("licence keys", len(given.Licenses), 1)
	want("lots of credits", len(given.Credits), 1)

	ids := map[string]bool{}
	for _, c := range r.callbacks {
		ids[c.ID] = true
	}
	for _, m := range r.mails {
		ids[m.MessageID] = true
	}
	want("repeated callbacks and mails", len(r.callbacks)+len(r.mails)-len(ids), 0)
	if r.forgeryStatus != http.StatusBadRequest {
		mistakes = append(mistakes, fmt.Errorf("the demo's forged webhook was answered with %d", r.forgeryStatus))
	}
	return errors.Join(mistakes...)
}

func (r *report) String() string {
	var b strings.Builder
	b.WriteString("\nA tea shop sells through a simulated Stripe, whose webhooks come repeated\nand out of order. Counted from the database:\n\n")
	const columns = "  %-48s %10v %7v %7v\n"
	fmt.Fprintf(&b, columns, "", "deliveries", "events", "orders")
	var before tally
	for _, row := range r.rows {
		fmt.Fprintf(&b, columns, row.what, row.deliveries-before.deliveries, row.events-before.events, row.orders-before.orders)
		before = row.tally
	}
	fmt.Fprintf(&b, "  %s\n", strings.Repeat("─", 75))
	fmt.Fprintf(&b, columns, "In all", before.deliveries, before.events, before.orders)

	b.WriteString("\nThe shop's app received these signed callbacks:\n\n")
	callbacks := r.callbacksByType()
	for _, t := range outbox.MessageTypes {
		if got, ok := callbacks[t]; ok {
			fmt.Fprintf(&b, "  %3d  %-21s last for %s\n", got.count, t, got.latest)
		}
	}
	b.WriteString("\nThe mail server received:\n\n")
	mails := r.mailsByKind()
	for _, kind := range append(slices.Clone(outbox.BuyerMails), outbox.Digest) {
		if got, ok := mails[kind]; ok {
			fmt.Fprintf(&b, "  %3d  %-8s “%s”\n", got.count, kind, got.latest)
		}
	}
	b.WriteString("\nOne order gave its buyer:\n\n" + describeBenefits(r.benefitsOrder.Benefits))
	if r.audit() == nil {
		b.WriteString("\nNothing was sent twice. The double payment was not fulfilled, and it waits for\n" +
			"the owner with the dispute, the stray payment, one callback and one receipt.\n")
	}
	return b.String()
}

// invitation tells a visitor how to look around.
func (s *stage) invitation(r *report) string {
	c := s.server.Config
	return fmt.Sprintf(`
Look around, and retry the callback that keeps failing:

  Admin      %[1]s/admin
  Password   %[2]s
  API key    %[3]s
  Log        %[4]s

  curl -H "Authorization: Bearer %[3]s" \
    "%[1]s/api/orders?limit=1"

See what a buyer sees, with their key and their download:

  %[5]s

Ctrl-C stops the demo and deletes its data.
`, s.server.URL, string(c.AdminPassword), string(c.APIKey), s.log.Name(), r.benefitsOrder.URL)
}
