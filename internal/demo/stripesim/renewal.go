package stripesim

import "fmt"

// PauseBehavior is what becomes of a subscription's invoices while collection is paused.
type PauseBehavior string

// The ways of pausing collection.
const (
	PauseVoid          PauseBehavior = "void"
	PauseKeepAsDraft   PauseBehavior = "keep_as_draft"
	PauseUncollectible PauseBehavior = "mark_uncollectible"
)

type pauseCollection struct {
	Behavior  PauseBehavior `json:"behavior"`
	ResumesAt moment        `json:"resumes_at"`
}

// Renew ends the current period or trial, without moving the clock, and bills the next one.
// A failure makes the subscription past_due until PayInvoice succeeds. A subscription that is set
// to cancel at the period's end is canceled instead. While collection is paused, nobody tries to pay.
func (s *Stripe) Renew(subscriptionID string, outcome Outcome) Result {
	return s.onSubscription(subscriptionID, func(sub *subscription) {
		require(sub.Status != "incomplete", "%s was never paid", sub.ID)
		if sub.CancelAt != 0 && int64(sub.CancelAt) <= sub.period.End {
			s.endSubscription(sub)
			return
		}
		s.updateSubscription(sub, func() { s.startNextPeriod(sub) })
		s.followSchedule(sub)
		in := sub.invoice
		if sub.PauseCollection == nil {
			s.issueInvoice(in)
			s.collect(in, outcome)
			return
		}
		s.withholdInvoice(in, sub.PauseCollection.Behavior)
	})
}

// startNextPeriod drafts an invoice for the usage in the period that ends, and for the seats in the next.
func (s *Stripe) startNextPeriod(sub *subscription) {
	ended, wasTrial := sub.period, sub.Status == "trialing"
	if wasTrial {
		sub.Status = "active"
	}
	if pause := sub.PauseCollection; pause != nil && pause.ResumesAt != 0 && int64(pause.ResumesAt) <= ended.End {
		sub.PauseCollection = nil
	}
	s.enterPhase(sub, ended.End)
	sub.startPeriod(ended.End)
	lines := sub.prorations
	for _, item := range sub.items {
		l := item.line
		if l.price.spec.Metered {
			l.quantity, item.usage = item.usage, 0
			lines = append(lines, s.periodLines(item, l, ended, wasTrial)...)
		} else {
			lines = append(lines, s.periodLines(item, l, sub.period, false)...)
		}
	}
	sub.prorations = nil
	in := s.draftSubscriptionInvoice(sub, lines, "subscription_cycle")
	in.PeriodStart, in.PeriodEnd = ended.Start, ended.End
}

func (s *Stripe) withholdInvoice(in *invoice, behavior PauseBehavior) {
	if behavior == PauseKeepAsDraft {
		s.emit("invoice.created", in)
		return
	}
	s.issueInvoice(in)
	switch {
	case !in.unpaid():
	case behavior == PauseVoid:
		s.voidInvoice(in)
	default:
		s.writeOff(in)
	}
}

// PauseCollection stops collecting a subscription's invoices, and leaves its status as it is. With
// resumesAt, a Unix time, the first period that starts from then on is collected again.
func (s *Stripe) PauseCollection(subscriptionID string, behavior PauseBehavior, resumesAt int64) Result {
	return s.changeSubscription(subscriptionID, func(sub *subscription) {
		sub.PauseCollection = &pauseCollection{Behavior: behavior, ResumesAt: moment(resumesAt)}
	})
}

// ResumeCollection has the next renewal collected again.
func (s *Stripe) ResumeCollection(subscriptionID string) Result {
	return s.changeSubscription(subscriptionID, func(sub *subscription) { sub.PauseCollection = nil })
}

// ReportUsage adds to what the next renewal bills for each of a subscription's metered prices.
func (s *Stripe) ReportUsage(subscriptionID string, quantity int64) Result {
	return s.onSubscription(subscriptionID, func(sub *subscription) {
		for _, item := range sub.items {
			item.usage += quantity
		}
	})
}

// Prorate is ChangeSubscription with a credit for the unused time on the old items and a charge for
// the remaining time on the new. The next renewal bills them.
func (s *Stripe) Prorate(subscriptionID string, items ...Item) Result {
	return s.changeSubscription(subscriptionID, func(sub *subscription) { s.prorate(sub, items) })
}

// ProrateNow is Prorate with an invoice of its own. If that comes to less than nothing, the customer's
// balance gets the difference.
func (s *Stripe) ProrateNow(subscriptionID string, outcome Outcome, items ...Item) Result {
	return s.onSubscription(subscriptionID, func(sub *subscription) {
		s.updateSubscription(sub, func() {
			s.prorate(sub, items)
			s.draftSubscriptionInvoice(sub, sub.prorations, "subscription_update")
			sub.prorations = nil
		})
		s.issueInvoice(sub.invoice)
		s.collect(sub.invoice, outcome)
	})
}

func (s *Stripe) prorate(sub *subscription, items []Item) {
	require(sub.Status != "trialing", "%s is in its trial, which has no prorations", sub.ID)
	s.addProrations(sub, "Unused", -1)
	s.setItems(sub, s.newBasket(items, sub.Currency))
	s.addProrations(sub, "Remaining", 1)
}

func (s *Stripe) addProrations(sub *subscription, label string, sign int64) {
	rest := period{Start: min(max(s.now(), sub.period.Start), sub.period.End), End: sub.period.End}
	for _, item := range sub.items {
		l := item.line
		if l.price.spec.Metered {
			continue
		}
		amount := l.amount() * (rest.End - rest.Start) / (sub.period.End - sub.period.Start)
		made := s.newInvoiceLine(l, step{quantity: l.quantity, amount: sign * amount})
		name := l.price.product.Name
		if l.quantity > 1 {
			name = fmt.Sprintf("%d × %s", l.quantity, name)
		}
		made.Description = fmt.Sprintf("%s time on %s after %s", label, name, s.clock().UTC().Format("02 Jan 2006"))
		made.item, made.invoiceItem, made.Period, made.proration, made.Discountable = item, s.newID("ii"), rest, true, false
		sub.prorations = append(sub.prorations, made)
	}
}
