package search

import (
	"errors"
	"slices"

	"github.com/tidwall/gjson"

	"paidonce/internal/db"
	"paidonce/internal/inbox"
)

// These are where Stripe's objects say who bought. A payload is not read as the ledger reads it, because an event can
// be stuck for the very reason that the ledger cannot read it.
var (
	namePaths = []string{
		"customer_details.name", "billing_details.name", "customer_name",
		"shipping.name", "shipping_details.name", "collected_information.shipping_details.name", "customer_shipping.name",
	}
	emailPaths = []string{"customer_details.email", "billing_details.email", "customer_email", "receipt_email"}
	codePaths  = []string{"number", "metadata.order_id", "client_reference_id", "customer", "payment_intent"}
)

// matchingEvents returns up to limit of the unfinished events whose payloads match, newest first. A payment whose
// events are stuck has no order yet, which is why someone looks for it.
func matchingEvents(q db.Querier, ways query, limit int) (found []inbox.Event, err error) {
	seqs, err := db.All(q, db.Self[int64], `SELECT subject FROM jobs WHERE kind = 'event' ORDER BY subject DESC`)
	if err != nil {
		return nil, db.Wrap(err, "list the unfinished events")
	}
	for _, seq := range seqs {
		payload, err := inbox.Payload(q, seq)
		if errors.Is(err, inbox.ErrPruned) {
			continue
		} else if err != nil {
			return nil, err
		}
		if !ways.matches(wordsOfPayload(payload)) {
			continue
		}
		event, err := inbox.At(q, seq)
		if err != nil {
			return nil, err
		}
		found = append(found, event)
		if len(found) == limit {
			break
		}
	}
	return found, nil
}

// BuyerIn returns the name that an event's payload gives for its buyer, or else their email address, or "".
func BuyerIn(payload []byte) string {
	object := gjson.GetBytes(payload, "data.object")
	for _, path := range slices.Concat(namePaths, emailPaths) {
		if buyer := object.Get(path).Str; buyer != "" {
			return buyer
		}
	}
	return ""
}

func wordsOfPayload(payload []byte) (w words) {
	object := gjson.GetBytes(payload, "data.object")
	for _, path := range namePaths {
		w.addName(object.Get(path).Str)
	}
	for _, path := range emailPaths {
		w.addEmail(object.Get(path).Str)
	}
	for _, path := range codePaths {
		w.addCode(object.Get(path).Str)
	}
	return w
}
