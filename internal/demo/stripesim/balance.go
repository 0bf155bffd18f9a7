package stripesim

import (
	"math"
	"strings"
)

// DisputeFee is what Stripe charges for a chargeback. Winning does not return it.
const DisputeFee = 1500

// Fee returns what Stripe charges for a payment: 2.9% and 30 minor units.
func Fee(amount int64) int64 { return (amount*29+500)/1000 + 30 }

// BalanceTransaction is one movement of the account's balance, in the currency that it settles in.
type BalanceTransaction struct {
	Amount   int64  `json:"amount"`
	Created  int64  `json:"created"`
	Currency string `json:"currency"`
	Fee      int64  `json:"fee"`
	Net      int64  `json:"net"`
	// Category is charge, refund, refund_failure, dispute or dispute_reversal.
	Category string `json:"reporting_category"`

	PaymentIntent string `json:"-"` // The payment that it concerns.
}

type balanceTransaction struct {
	identity
	BalanceTransaction
	AvailableOn  int64       `json:"available_on"`
	Description  text        `json:"description"`
	ExchangeRate *float64    `json:"exchange_rate"`
	FeeDetails   []feeDetail `json:"fee_details"`
	Source       ref         `json:"source"`
	Status       string      `json:"status"`
	Type         string      `json:"type"`

	source object
}

type feeDetail struct {
	Amount      int64  `json:"amount"`
	Application text   `json:"application"`
	Currency    string `json:"currency"`
	Description string `json:"description"`
	Type        string `json:"type"`
}

func (t *balanceTransaction) render(v view) any {
	out := *t
	out.Source = ref{t.source.ident().ID}
	if v.expands("source") {
		out.Source = ref{t.source.render(v.into("source"))}
	}
	return &out
}

// settlement says how payments reach the balance.
type settlement struct {
	late     bool
	currency string // Empty if each payment settles in its own currency.
	rate     float64
}

// SetLateFees makes later payments automatic_async, or with false automatic again. The charge of
// such a payment has no balance transaction until [Stripe.PostFee].
func (s *Stripe) SetLateFees(late bool) { s.locked(func() { s.settlement.late = late }) }

// SettleIn converts later movements in other currencies to this one, at so many of its minor units for one of theirs.
func (s *Stripe) SettleIn(currency string, rate float64) {
	s.locked(func() { s.settlement.currency, s.settlement.rate = currency, rate })
}

// PostFee makes the balance transaction of an automatic_async payment. It is dated when the payment
// was captured, so it can appear in the list behind newer ones.
func (s *Stripe) PostFee(paymentIntentID string) Result {
	return s.onPayment(paymentIntentID, func(pi *paymentIntent) {
		pi.requireStatus("succeeded")
		require(pi.charge.transaction == nil, "%s already has its fee", pi.ID)
		s.update("charge.updated", pi.charge, func() { s.settleCharge(pi.charge) })
	})
}

// BalanceTransactions returns every movement of the balance so far, oldest first.
func (s *Stripe) BalanceTransactions() []BalanceTransaction {
	s.mu.Lock()
	defer s.mu.Unlock()
	all := make([]BalanceTransaction, len(s.transactions))
	for i, t := range s.transactions {
		all[i] = t.BalanceTransaction
	}
	return all
}

func (s *Stripe) settleCharge(c *charge) {
	c.transaction = s.moveMoney(c.intent, c, "charge", c.AmountCaptured, c.capturedAt)
}

// moveMoney records a movement of an amount in the payment's currency, with the fee that its category costs.
func (s *Stripe) moveMoney(pi *paymentIntent, source object, category string, amount, at int64) *balanceTransaction {
	t := &balanceTransaction{
		identity: s.newIdentity("txn", "balance_transaction"), AvailableOn: at, Status: "available",
		Type: transactionType(category, pi.charge), source: source,
		BalanceTransaction: BalanceTransaction{
			Amount: amount, Created: at, Currency: pi.Currency, Category: category, PaymentIntent: pi.ID,
		},
	}
	t.at = at
	if to := s.settlement; to.currency != "" && to.currency != pi.Currency {
		t.Amount, t.Currency, t.ExchangeRate = int64(math.Round(float64(amount)*to.rate)), to.currency, &to.rate
	}
	var description string
	switch category {
	case "charge":
		t.Fee, description = Fee(t.Amount), "Stripe processing fees"
	case "dispute":
		t.Fee, description = DisputeFee, "Dispute fee"
	}
	if t.Fee != 0 {
		t.FeeDetails = []feeDetail{{Amount: t.Fee, Currency: t.Currency, Description: description, Type: "stripe_fee"}}
	}
	t.Net = t.Amount - t.Fee
	return store(s, t, &s.transactions)
}

// transactionType gives Stripe's older name for a category, which differs between cards and other methods.
func transactionType(category string, c *charge) string {
	byCard := c.PaymentMethodDetails.Card != nil
	switch {
	case strings.HasPrefix(category, "dispute"):
		return "adjustment"
	case category == "charge" && !byCard:
		return "payment"
	case category == "refund" && !byCard:
		return "payment_refund"
	}
	return category
}

func (s *Stripe) listBalanceTransactions(c *call) any {
	source, kind, currency := c.text("source"), c.text("type"), c.text("currency")
	return datedPage(c, s.transactions, func(t *balanceTransaction) bool {
		return matches(source, t.source.ident().ID) && matches(kind, t.Type) && matches(currency, t.Currency)
	})
}
