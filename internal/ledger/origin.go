package ledger

// This file decides whose a sale is. source.go has the owner's say in that.

import (
	"cmp"
	"slices"
	"strings"

	"paidonce/internal/db"
	"paidonce/internal/stripe"
)

// siteKey is the metadata key under which WooCommerce names its shop.
const siteKey = "site_url"

// marks are the signs of who made a sale. Once seen they are kept, because not
// every object or API version has them, and an erasure empties the metadata.
type marks struct {
	Application Source `json:"application,omitzero"`
	Site        Source `json:"site,omitzero"`
	Requested   bool   `json:"requested,omitzero"` // the shop made it through our API
}

func (m marks) merge(other marks) marks {
	return marks{
		Application: cmp.Or(m.Application, other.Application),
		Site:        cmp.Or(m.Site, other.Site),
		Requested:   m.Requested || other.Requested,
	}
}

// source returns the app that the marks name, or "" for none.
func (m marks) source() Source {
	if m.Requested {
		return ""
	}
	return cmp.Or(m.Application, m.Site)
}

func marksOn(objects *stripe.Objects) (m marks) {
	in := func(metadata stripe.Metadata) marks {
		return marks{Site: Source(strings.TrimSpace(metadata[siteKey])), Requested: metadata[stripe.RequestKey] != ""}
	}
	// Refunds and the like are left out: who gave money back says nothing of who sold.
	sold := stripe.Objects{
		Sessions:      objects.Sessions,
		Invoices:      objects.Invoices,
		Intents:       objects.Intents,
		Charges:       objects.Charges,
		Subscriptions: objects.Subscriptions,
	}
	for _, object := range sold.All() {
		m = m.merge(in(object.Metadata)).merge(marks{Application: Source(object.Application)})
	}
	for _, i := range objects.Invoices {
		m = m.merge(in(i.SubscriptionMetadata))
	}
	return m
}

// apart says why a sale is kept apart from the shop's own. It is zero for a sale that is ours.
type apart struct {
	Source Source `json:"source"`

	// Owed is set if an event came meanwhile that the shop would have been told of.
	// Accepting the source then tells it. A sale that was only imported stays silent.
	Owed bool `json:"owed,omitzero"`
}

// ours reports whether the sale is this shop's. Nothing is derived from another app's.
func (s *sale) ours() bool { return s.Apart.Source == "" }

// fulfilledUnscreened reports whether the sale had order.paid from a version that did not tell sources apart.
func (s *sale) fulfilledUnscreened() bool { return s.Notified.PaidAs != "" && !s.Notified.Screened }

// screen decides whether the sale is ours or is kept apart. A later invoice
// of a subscription has the marks of the sale that began it, too.
func (c *change) screen() error {
	s := c.sale
	was := s.Apart
	s.Apart = apart{}

	seen := s.Marks
	if c.began != nil {
		seen = seen.merge(c.began.Marks)
	}
	if listed := c.listed(); listed != "" && !seen.Requested {
		s.Apart.Source = listed
		return nil
	}
	if source := seen.source(); source != "" {
		c.watch(sourceKey(source))
		accepted, err := c.isAccepted(source)
		if err != nil || !accepted {
			s.Apart = apart{Source: source, Owed: was.Owed || c.event != nil}
			return err
		}
	}
	if was.Owed {
		c.silent, c.telling = false, tellAll
	}
	return nil
}

// isAccepted reports whether a source's sales are ours. It records a source that
// is new, and accepts one whose sales were fulfilled before sources were told apart.
func (c *change) isAccepted(source Source) (bool, error) {
	decision, err := decisionOn(c.tx, source)
	if err != nil || decision != Undecided {
		return decision == Accepted, err
	}
	if c.sale.fulfilledUnscreened() || c.began != nil && c.began.fulfilledUnscreened() {
		c.accepted = source
		return true, recordDecision(c.tx, source, Accepted)
	}
	if err := recordDecision(c.tx, source, Undecided); err != nil {
		return false, err
	}
	// A rebuild may yet find such a sale, so the question is left to its end.
	rebuilding, err := db.Value[bool](c.tx, `SELECT phase <> 'done' FROM rebuild`)
	if err != nil {
		return false, db.Wrap(err, "look for a rebuild")
	}
	if rebuilding {
		return c.keepsAccessMeanwhile(), nil
	}
	return false, c.ask(c.tx, source, !c.silent)
}

// keepsAccessMeanwhile reports whether a sale that has been ours stays so until a rebuild has looked at all of its
// source's sales. Otherwise its buyer would be locked out until then. An order that an event could fulfil does not.
func (c *change) keepsAccessMeanwhile() bool {
	return c.before.subscription != nil || c.before.order != nil && c.silent
}

// listed returns the entry of PAIDONCE_IGNORE that applies to the sale, or "".
func (c *change) listed() Source {
	if len(c.Ignore) == 0 {
		return ""
	}
	s := c.sale
	names := []stripe.ID{s.paymentLink()}
	if c.began != nil {
		names = append(names, c.began.paymentLink())
	}
	for _, object := range s.All() {
		for _, item := range object.Items {
			names = append(names, item.Product, item.Price)
		}
	}
	for _, entry := range c.Ignore {
		if slices.Contains(names, stripe.ID(entry)) {
			return Source(entry)
		}
	}
	return ""
}

// paymentLink returns the Payment Link that the sale came through, or "".
func (s *sale) paymentLink() stripe.ID {
	if len(s.Sessions) == 0 {
		return ""
	}
	return s.Sessions[0].PaymentLink
}
