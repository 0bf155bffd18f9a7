package model

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"paidonce/internal/demo/stripesim"
)

// MessageType is the type of a message to the shop's app.
type MessageType string

// The types of message that CheckMessages looks at.
const (
	OrderPaid           MessageType = "order.paid"
	OrderPaymentFailed  MessageType = "order.payment_failed"
	OrderRefunded       MessageType = "order.refunded"
	OrderRefundFailed   MessageType = "order.refund_failed"
	OrderDisputed       MessageType = "order.disputed"
	OrderDisputeClosed  MessageType = "order.dispute_closed"
	SubscriptionChanged MessageType = "subscription.changed"
)

// Message is a message that a real ledger has recorded.
type Message struct {
	Type  MessageType
	Order Order // The order that it is about, as that order is now. Unused for subscription.changed.
	Data  MessageData
}

// MessageData is the part of a message's data that the model predicts. The data
// is an order or a subscription, as it was when the message was recorded.
type MessageData struct {
	ID     string `json:"id"`
	Status string `json:"status"`

	AmountRefunded int64     `json:"amount_refunded"`
	Disputes       []Dispute `json:"disputes"`

	Plan      string `json:"plan"`
	Seats     int64  `json:"quantity"`
	PeriodEnd int64  `json:"current_period_end"`
	CancelAt  int64  `json:"cancel_at"`
	Pause     Pause  `json:"pause_collection"`
	Access    bool   `json:"access"`
}

// Pause is a subscription's pause_collection.
type Pause struct {
	Behavior stripesim.PauseBehavior `json:"behavior"`
}

// A change is what one subscription.changed says.
type change struct {
	Subscription // With its plan by the name that the model uses.

	plan   string // As the message names it.
	access bool
}

// Dispute is a dispute as a message lists it.
type Dispute struct {
	Status stripesim.DisputeStatus `json:"status"`
}

// CheckMessages names every way in which a real ledger's messages, oldest first, depart from those that
// the history calls for. It expects a ledger that has had every event and no import. How many order.paid
// an order gets is left to CheckOrders.
func (h *History) CheckMessages(messages []Message, withKey bool) error {
	byOrder, bySubscription := map[string][]Message{}, map[string][]change{}
	plans := h.plans()
	for _, m := range messages {
		d := m.Data
		switch {
		case h.MayHaveSlipped(d.ID, withKey):
		case m.Type == SubscriptionChanged:
			terms := Subscription{d.ID, d.Status, plans.Usual(d.Plan), d.Seats, d.PeriodEnd, d.CancelAt, d.Pause.Behavior}
			bySubscription[d.ID] = append(bySubscription[d.ID], change{terms, d.Plan, d.Access})
		default:
			byOrder[m.Order.key()] = append(byOrder[m.Order.key()], m)
		}
	}

	var errs []error
	for _, s := range h.sales {
		if !s.isOrder(withKey) {
			continue
		}
		got := byOrder[s.key()]
		delete(byOrder, s.key())
		if err := errors.Join(s.checkPaymentFailed(got, withKey), s.checkRefunds(got, withKey), s.checkDisputes(got)); err != nil {
			errs = append(errs, fmt.Errorf("wrong messages for order %s: %w", s.key(), err))
		}
	}
	for _, sub := range h.subscriptions {
		got := bySubscription[sub.ID]
		delete(bySubscription, sub.ID)
		if h.Restarted {
			got = slices.Compact(got)
		}
		if err := sub.checkChanges(got, withKey); err != nil {
			errs = append(errs, fmt.Errorf("wrong messages for subscription %s: %w\n   got %+v\nstates %+v",
				sub.ID, err, got, sub.states))
		}
	}
	if len(byOrder) > 0 || len(bySubscription) > 0 {
		errs = append(errs, fmt.Errorf("messages about nothing in the history: %+v %+v", byOrder, bySubscription))
	}
	return errors.Join(errs...)
}

// MayHaveSlipped reports whether the ID is that of an order which a ledger may have fulfilled before it learned
// that the sale is another app's. That takes a session, which bears no mark, and a ledger that has no key and
// has not heard of the app.
func (h *History) MayHaveSlipped(orderID string, withKey bool) bool {
	id, isOrder := strings.CutPrefix(orderID, "ord_")
	return isOrder && !withKey && !h.known && slices.ContainsFunc(h.sales, func(s *sale) bool {
		return s.foreign && s.completed && slices.Contains([]string{s.Session, s.PaymentIntent, s.Invoice, s.Subscription}, id)
	})
}

func only(messages []Message, types ...MessageType) []Message {
	return slices.DeleteFunc(slices.Clone(messages), func(m Message) bool { return !slices.Contains(types, m.Type) })
}

func checkCount(messages []Message, of MessageType, least, most int) error {
	if n := len(only(messages, of)); n < least || n > most {
		return fmt.Errorf("%s was recorded %d times, want from %d to %d", of, n, least, most)
	}
	return nil
}

// checkPaymentFailed expects one order.payment_failed for an order that ends as failed. If the order was paid
// or canceled after a failure, the ledger may have learned of that first, and then it rightly says nothing.
func (s *sale) checkPaymentFailed(messages []Message, withKey bool) error {
	least, most := 0, 0
	// With no key, an invoice that waits for 3-D Secure looks like one that was declined until its next event.
	if s.failed || s.challenged && s.Invoice != "" && !withKey {
		most = 1
	}
	if s.Status == Failed {
		least = 1
	}
	paid := false
	for _, m := range messages {
		paid = paid || m.Type == OrderPaid
		if m.Type == OrderPaymentFailed && (paid || Status(m.Data.Status) != Failed) {
			return fmt.Errorf("%s came after order.paid, or for an order that was %s", m.Type, m.Data.Status)
		}
	}
	return checkCount(messages, OrderPaymentFailed, least, most)
}

// checkRefunds follows the refunded total as the app would. Each order.refunded must raise it, each
// order.refund_failed must lower it, and it must end at what stays refunded. The ledger may learn of
// several refunds at once, so there can be fewer messages than refunds.
func (s *sale) checkRefunds(messages []Message, withKey bool) error {
	limits := s.refundLimits(withKey)
	var total int64
	for _, m := range only(messages, OrderRefunded, OrderRefundFailed) {
		next := m.Data.AmountRefunded
		if next == total || (next > total) != (m.Type == OrderRefunded) {
			return fmt.Errorf("%s took the refunded total from %d to %d", m.Type, total, next)
		}
		if next < 0 || next > limits.total {
			return fmt.Errorf("%s says that %d of %d is refunded", m.Type, next, s.Amount)
		}
		total = next
	}
	if total != s.AmountRefunded {
		return fmt.Errorf("the messages leave the refunded total at %d, want %d", total, s.AmountRefunded)
	}
	return errors.Join(
		checkCount(messages, OrderRefunded, 0, limits.rises),
		checkCount(messages, OrderRefundFailed, 0, limits.falls))
}

// refundLimits is how high a sale's refunded total may go, and how often it may rise and fall.
type refundLimits struct {
	total        int64
	rises, falls int
}

func (s *sale) refundLimits(withKey bool) refundLimits {
	if withKey {
		return refundLimits{total: s.Amount, rises: s.refunds, falls: s.failedRefunds}
	}
	// From payloads, each refund can raise the total twice: by its own amount, and by the total on its charge.
	limits := refundLimits{total: s.Amount, rises: 2 * s.refunds}
	if s.failedRefunds > 0 {
		// The ledger counts a refund until it learns that it has failed. If the refund
		// that replaces it arrives first, the ledger counts both for a while.
		limits.total = max(s.Amount, s.AmountRefunded+s.failedAmount)
		// A failure shows in its own events, and also in the charge's total at each later refund.
		limits.falls = s.failedRefunds + s.refunds - 1
	}
	return limits
}

// checkDisputes expects one order.disputed for each dispute, and one order.dispute_closed for each
// that has closed. No order of delivery changes these numbers.
func (s *sale) checkDisputes(messages []Message) error {
	opened, closed := 0, 0
	for _, m := range only(messages, OrderDisputed, OrderDisputeClosed) {
		if m.Type == OrderDisputed {
			opened++
		} else {
			closed++
		}
		if closed > opened {
			return fmt.Errorf("%s came before its order.disputed", m.Type)
		}
		var listed []stripesim.DisputeStatus
		for _, d := range m.Data.Disputes {
			listed = append(listed, d.Status)
		}
		if len(listed) < opened || countClosed(listed) < closed {
			return fmt.Errorf("%s lists the disputes %v, after %d were opened and %d closed", m.Type, listed, opened, closed)
		}
	}
	return errors.Join(
		checkCount(messages, OrderDisputed, len(s.disputes), len(s.disputes)),
		checkCount(messages, OrderDisputeClosed, countClosed(s.disputes), countClosed(s.disputes)))
}

func countClosed(disputes []stripesim.DisputeStatus) (n int) {
	for _, status := range disputes {
		if status.Closed() {
			n++
		}
	}
	return n
}

// checkChanges expects subscription.changed to carry states that the subscription really had, in the order
// in which it had them, and to end with the last. Any earlier state may be skipped. Without a key, the
// states of one second may come in any order, because only all of that second's events together sort them.
// The same state comes twice in a row only if access, or the name of its plan, has changed.
func (sub *subscriber) checkChanges(changes []change, withKey bool) error {
	var got []Subscription
	for n, c := range changes {
		if n > 0 && c == changes[n-1] {
			return fmt.Errorf("message %d repeats the one before it", n+1)
		}
		got = append(got, c.Subscription)
	}
	got = slices.Compact(got)
	if len(got) == 0 || len(got) > len(sub.states) {
		return fmt.Errorf("%s was recorded %d times, want from 1 to %d", SubscriptionChanged, len(got), len(sub.states))
	}
	if got[len(got)-1] != sub.Subscription {
		return errors.New("the last message does not carry the final state")
	}
	if last := changes[len(changes)-1]; last.access != sub.hasAccess() {
		return fmt.Errorf("the last message says that access is %t", last.access)
	}
	possible := sub.states
	for n, terms := range got {
		i := slices.IndexFunc(possible, func(state subscriptionState) bool { return state.Subscription == terms })
		if i < 0 {
			return fmt.Errorf("message %d carries a state that is stale or never existed", n+1)
		}
		for !withKey && i > 0 && possible[i-1].at == possible[i].at {
			i--
		}
		possible = possible[i:]
	}
	return nil
}
