package stripe

import "cmp"

// noteMilestones dates what the event reports about its object, where the object
// has no field for that.
func (e *Event) noteMilestones(at Time) {
	if e.Subject == nil {
		return
	}
	when := &e.Subject.When
	note := func(milestone *Time, reached bool) {
		if reached {
			*milestone = cmp.Or(*milestone, at)
		}
	}
	switch e.Type {
	case "checkout.session.completed", "checkout.session.async_payment_succeeded":
		note(&when.Paid, len(e.Sessions) > 0 && e.Sessions[0].Settled)
	case "charge.succeeded", "charge.captured":
		note(&when.Paid, len(e.Charges) > 0 && e.Charges[0].Captured > 0)
	case "payment_intent.succeeded", "invoice.paid", "invoice.payment_succeeded", "invoice_payment.paid":
		note(&when.Paid, true)
	case "invoice.voided", "credit_note.voided":
		note(&when.Undone, true)
	case "charge.dispute.funds_withdrawn":
		note(&when.Withdrawn, true)
	case "charge.dispute.funds_reinstated":
		note(&when.Reinstated, true)
	}
	// Several types of event can be the first to show these.
	note(&when.Undone, e.Kind == KindRefund && e.Refunds[0].Undone())
	note(&when.Closed, e.Kind == KindDispute && e.Disputes[0].Closed())
}

// merge returns the earlier of each pair of times.
func (m Milestones) merge(other Milestones) Milestones {
	return Milestones{
		Paid:       earliest(m.Paid, other.Paid),
		Undone:     earliest(m.Undone, other.Undone),
		Withdrawn:  earliest(m.Withdrawn, other.Withdrawn),
		Reinstated: earliest(m.Reinstated, other.Reinstated),
		Closed:     earliest(m.Closed, other.Closed),
	}
}

// earliest returns the earlier of two times, where zero means unknown.
func earliest(a, b Time) Time {
	if a == 0 || b == 0 {
		return max(a, b)
	}
	return min(a, b)
}
