package stripesim

import (
	"cmp"
	"maps"
)

// PaymentLink is a page that any number of buyers can pay on. Each gets a session of their own: see [Checkout].
type PaymentLink struct {
	Items           []Item
	Metadata        Metadata // Stripe copies it to each session.
	PaymentMetadata Metadata // And this to each PaymentIntent.
	Application     string   // The Connect app that made the link.
}

type paymentLink struct {
	identity
	Active      bool     `json:"active"`
	Application text     `json:"application"`
	Livemode    bool     `json:"livemode"`
	Metadata    Metadata `json:"metadata"`
	URL         string   `json:"url"`

	spec PaymentLink
}

func (l *paymentLink) render(view) any { return l }

// AddPaymentLink makes a Payment Link and returns its ID.
func (s *Stripe) AddPaymentLink(spec PaymentLink) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.newPaymentLink(spec).ID
}

// UpdatePaymentLink replaces a Payment Link's metadata. The sessions that it has made keep theirs.
func (s *Stripe) UpdatePaymentLink(linkID string, metadata Metadata) Result {
	return s.act(func() Result {
		l := get[*paymentLink](s, linkID)
		s.update("payment_link.updated", l, func() {
			l.Metadata, l.spec.Metadata = maps.Clone(metadata), maps.Clone(metadata)
		})
		return Result{}
	})
}

func (s *Stripe) newPaymentLink(spec PaymentLink) *paymentLink {
	l := &paymentLink{
		identity: s.newIdentity("plink", "payment_link"), Active: true, Application: text(spec.Application),
		Livemode: s.Livemode, Metadata: maps.Clone(spec.Metadata), spec: spec,
	}
	l.URL = "https://buy.stripe.example/" + l.ID
	return store(s, l)
}

// throughLink returns the checkout with what its Payment Link, if it has one, gives to every session.
func (s *Stripe) throughLink(c Checkout) Checkout {
	if c.Link == "" {
		if c.PaymentLink {
			c.Link = s.newPaymentLink(PaymentLink{Metadata: c.Metadata.withOrderID(c.OrderID)}).ID
		}
		return c
	}
	spec := get[*paymentLink](s, c.Link).spec
	if c.Items == nil {
		c.Items = spec.Items
	}
	c.Metadata, c.PaymentMetadata = spec.Metadata.with(c.Metadata), spec.PaymentMetadata.with(c.PaymentMetadata)
	c.Application = cmp.Or(c.Application, spec.Application)
	return c
}
