package credit

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"strings"
	"unicode/utf8"

	"paidonce/internal/ledger"
	"paidonce/internal/ledger/declaration"
	"paidonce/internal/stripe"
)

// Code says why a request was refused. The values are the API's.
type Code string

// The reasons to refuse a request.
const (
	Invalid      Code = "invalid_parameter"
	Insufficient Code = "insufficient_balance"
	Conflict     Code = "reference_conflict"
)

// Error is a refusal, for whoever made the request to read. Nothing was changed.
type Error struct {
	Code    Code
	Message string
}

func (e *Error) Error() string { return e.Message }

func refuse(code Code, format string, args ...any) error {
	return &Error{code, fmt.Sprintf(format, args...)}
}

var errNoBuyer = refuse(Invalid, "Say whose credits these are: give customer, email or client_reference_id.")

// The most characters in a request's texts.
const (
	MaxReference  = 200
	MaxNote       = 500
	maxIdentifier = 800 // what Stripe allows in an email
)

// Request asks to spend credits, or to give some. Its JSON is the public API.
type Request struct {
	Customer          stripe.ID `json:"customer"`
	Email             string    `json:"email"`
	ClientReferenceID string    `json:"client_reference_id"`
	Reference         string    `json:"reference"` // a request with the same one is a repeat
	Unit              Unit      `json:"unit"`
	Amount            Amount    `json:"amount"`
	Note              string    `json:"note"`
}

// Buyer returns whose credits the request is about.
func (r Request) Buyer() ledger.Party {
	return tidy(ledger.Party{Customer: r.Customer, Email: r.Email, ClientReferenceID: r.ClientReferenceID})
}

// checked returns the request as it is stored and compared, or says what is wrong with it.
func (r Request) checked() (Request, error) {
	buyer := r.Buyer()
	r.Customer, r.Email, r.ClientReferenceID = buyer.Customer, buyer.Email, buyer.ClientReferenceID
	r.Reference, r.Note = strings.TrimSpace(r.Reference), strings.TrimSpace(r.Note)
	var err error
	r.Unit, err = declaration.ParseUnit(string(r.Unit))
	switch {
	case buyer == ledger.Party{}:
		return r, errNoBuyer
	case max(len(r.Customer), len(r.Email), len(r.ClientReferenceID)) > maxIdentifier:
		return r, refuse(Invalid, "A customer, email or client_reference_id can have at most %d characters.", maxIdentifier)
	case r.Reference == "" || utf8.RuneCountInString(r.Reference) > MaxReference:
		return r, refuse(Invalid, "Give a reference of 1 to %d characters: your own name for this, which makes a repeat safe.", MaxReference)
	case err != nil:
		return r, refuse(Invalid, "The unit cannot be read: %v.", err)
	case r.Amount <= 0:
		return r, refuse(Invalid, "Give an amount above zero, with up to two decimals.")
	case utf8.RuneCountInString(r.Note) > MaxNote:
		return r, refuse(Invalid, "The note can have at most %d characters.", MaxNote)
	}
	return r, nil
}

// key is the reference as it is stored. One that holds a mail address is kept
// only as a digest, so that it is still recognised after an erasure.
func (r Request) key() string { return string(stripe.Anonymous(stripe.Text(r.Reference))) }

// Digest tells a repeat of a request from another request with the same reference.
func (r Request) Digest() int64 {
	buyer := r.Buyer()
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %q %q %d %q",
		buyer.Customer, buyer.Email, buyer.ClientReferenceID, r.Unit, int64(r.Amount), r.Note))
	return int64(binary.BigEndian.Uint64(sum[:]))
}

func (r Request) conflict() error {
	return refuse(Conflict, "The reference %q was used for another buyer, unit, amount or note. Use a new one.", r.Reference)
}
