package inbox

import (
	"paidonce/internal/ledger"
	"paidonce/internal/stripe"
)

// Reason says why an event is ignored. It is stored, and is empty for an event that is not.
type Reason string

// The reasons for ignoring an event.
const (
	ConnectedAccount Reason = "connected_account"
	ThinEvent        Reason = "thin"
	OtherType        Reason = "type"
	NoID             Reason = "no_id"
	TestMode         Reason = "test_mode"
	NoPayment        Reason = "no_payment"
	SetupMode        Reason = "setup"
	GivenUp          Reason = "given_up"
)

var explanations = map[Reason]string{
	ConnectedAccount: "it comes from a connected account, whose sales are not this shop's orders",
	ThinEvent:        "it is a thin event; paidonce acts on snapshot events, so send those to this endpoint",
	OtherType:        "events of this type change no order or subscription",
	NoID:             "its object has no ID",
	TestMode:         "it is a test event, and this database holds live data",
	NoPayment:        "its object is not a payment that went through",
	SetupMode:        "a Checkout Session in setup mode saves a card and sells nothing",
	GivenUp:          "the owner dismissed it before it was handled; replay it to try again",
}

// Explain returns the reason in plain words.
func (r Reason) Explain() string { return explanations[r] }

// WhyIgnored says why an event needs no work, as far as its envelope shows.
func WhyIgnored(e stripe.Envelope) Reason {
	switch {
	case e.Account != "":
		return ConnectedAccount
	case e.Thin:
		return ThinEvent
	case ledger.KindOf(e.Type) == "":
		return OtherType
	case e.Object == "":
		return NoID
	}
	return ""
}

// whyUnusable says why the object that an event carries is of no use to the ledger.
func whyUnusable(e *stripe.Event) Reason {
	switch {
	case e.Subject == nil && e.Related.Empty():
		return NoPayment
	case len(e.Sessions) > 0 && e.Sessions[0].Setup:
		return SetupMode
	}
	return ""
}
