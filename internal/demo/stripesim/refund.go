package stripesim

import "cmp"

type refund struct {
	identity
	Amount                    int64    `json:"amount"`
	BalanceTransaction        ref      `json:"balance_transaction"`
	Charge                    ref      `json:"charge"`
	Created                   int64    `json:"created"`
	Currency                  string   `json:"currency"`
	FailureBalanceTransaction *ref     `json:"failure_balance_transaction,omitzero"`
	FailureReason             string   `json:"failure_reason,omitzero"`
	Metadata                  Metadata `json:"metadata"`
	PaymentIntent             ref      `json:"payment_intent"`
	Reason                    text     `json:"reason"`
	Status                    string   `json:"status"`

	intent      *paymentIntent
	transaction *balanceTransaction
	reversal    *balanceTransaction // If it failed.
}

func (r *refund) render(v view) any {
	out := *r
	out.Charge, out.PaymentIntent = link(v, "charge", r.intent.charge), link(v, "payment_intent", r.intent)
	out.BalanceTransaction = link(v, "balance_transaction", r.transaction)
	if r.Status == "failed" {
		out.FailureBalanceTransaction = new(link(v, "failure_balance_transaction", r.reversal))
	}
	return &out
}

func (r *refund) result() Result {
	result := r.intent.result()
	result.Refund = r.ID
	return result
}

// Refund returns an amount of a payment, or with 0 all that remains.
func (s *Stripe) Refund(paymentIntentID string, amount int64) Result {
	return s.scriptRefund(paymentIntentID, refund{Amount: amount, Status: "succeeded"})
}

// RefundPending is Refund for one that stays pending until SettleRefund or FailRefund. The charge's
// amount_refunded counts it meanwhile.
func (s *Stripe) RefundPending(paymentIntentID string, amount int64) Result {
	return s.scriptRefund(paymentIntentID, refund{Amount: amount, Status: "pending"})
}

// SettleRefund lets a pending refund succeed.
func (s *Stripe) SettleRefund(refundID string) Result {
	return s.act(func() Result {
		r := get[*refund](s, refundID)
		require(r.Status == "pending", "%s is %s", r.ID, r.Status)
		s.setRefundStatus(r, "succeeded", "")
		return r.result()
	})
}

// FailRefund lets a refund fail, even one that had succeeded. No event shows the charge's lower total.
func (s *Stripe) FailRefund(refundID string) Result {
	return s.act(func() Result {
		r := get[*refund](s, refundID)
		require(r.Status != "failed", "%s has already failed", r.ID)
		r.intent.charge.addRefunded(-r.Amount)
		r.reversal = s.moveMoney(r.intent, r, "refund_failure", r.Amount, s.now())
		s.setRefundStatus(r, "failed", "expired_or_canceled_card")
		if !s.version.BeforeBasil() {
			s.emit("refund.failed", r)
		}
		return r.result()
	})
}

func (s *Stripe) scriptRefund(paymentIntentID string, draft refund) Result {
	return s.act(func() Result {
		r, err := s.createRefund(get[*paymentIntent](s, paymentIntentID), draft)
		require(err == nil, "%v", err)
		return r.result()
	})
}

func (s *Stripe) createRefund(pi *paymentIntent, r refund) (*refund, *apiError) {
	if pi.Status != "succeeded" {
		return nil, invalid("", "", "This PaymentIntent (%s) does not have a successful charge to refund.", pi.ID)
	}
	c := pi.charge
	remaining := c.refundable()
	switch {
	case pi.chargedBack():
		return nil, invalid("charge_disputed", "", "Charge %s has been charged back; cannot issue a refund.", c.ID)
	case remaining == 0:
		return nil, invalid("charge_already_refunded", "", "Charge %s has already been refunded.", c.ID)
	case r.Amount > remaining:
		return nil, invalid("amount_too_large", "amount", "Refund amount (%d) is greater than unrefunded amount on charge (%d)", r.Amount, remaining)
	}
	r.Amount = cmp.Or(r.Amount, remaining)
	made := s.addRefund(pi, r)
	made.transaction = s.moveMoney(pi, made, "refund", -made.Amount, s.now())
	s.emit("refund.created", made)
	s.update("charge.refunded", c, func() { c.addRefunded(made.Amount) })
	s.reviewFraudWarnings(pi)
	return made, nil
}

func (s *Stripe) addRefund(pi *paymentIntent, r refund) *refund {
	r.identity, r.intent = s.newIdentity("re", "refund"), pi
	r.Created, r.Currency = r.at, pi.Currency
	return store(s, &r, &s.refunds, &pi.refunds)
}

func (s *Stripe) setRefundStatus(r *refund, status, failureReason string) {
	before := *r
	for _, eventType := range []string{"refund.updated", "charge.refund.updated"} {
		*r = before // Both events tell of the same change.
		s.update(eventType, r, func() { r.Status, r.FailureReason = status, failureReason })
	}
}

func (c *charge) addRefunded(amount int64) {
	c.AmountRefunded += amount
	c.Refunded = c.refundable() == 0
}

func (c *charge) refundable() int64 { return c.AmountCaptured + c.released - c.AmountRefunded }
