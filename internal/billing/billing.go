// Package billing creates Checkout Sessions, PaymentIntents, captures and refunds at Stripe, once for each of the shop's
// references.
//
// Three safeguards keep a repeated request from creating a second object:
//
//   - A record is committed to the database before anything is sent. It still works after Stripe has forgotten
//     the idempotency key, which it may do after a day.
//   - The idempotency key is derived from the reference. It still works if the record is lost, as it is when an
//     older backup is restored.
//   - The object's metadata holds the reference and a digest of the request. It still works when both of the
//     others are gone, because Stripe is searched for it before every send except a sale's very first.
//
// A new key is used only when Stripe's answer shows that the old one cannot succeed: it replays a refusal, it was
// used with other parameters, or its session has expired. The steps are in attempt.go.
package billing

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"log/slog"
	"net/url"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"golang.org/x/sync/singleflight"

	"paidonce/internal/db"
	"paidonce/internal/money"
	"paidonce/internal/stripe"
	"paidonce/internal/stripe/client"
)

// timeLimit bounds one request, with all its reads and retries.
const timeLimit = 50 * time.Second

// Where at Stripe each kind of object is created and listed.
var (
	sessionsPath = client.Resources[stripe.KindSession].Path
	intentsPath  = client.Resources[stripe.KindIntent].Path
	refundsPath  = client.Resources[stripe.KindRefund].Path
)

// request is what a caller asked for, checked and tidied.
type request struct {
	scope     scope
	path      string // where it is posted
	reference string
	email     string
	payment   string // that a refund or a capture is of
	extra     Params // the caller's further parameters for Stripe
	digest    string

	// params returns the SDK's parameters, given the metadata that marks the object.
	params func(ctx context.Context, marks stripe.Metadata) (any, error)
}

// object is what is read of a Checkout Session, a PaymentIntent or a refund.
// It can hold a client secret, so it is never stored or logged.
type object struct {
	ID           stripe.ID       `json:"id"`
	Status       stripe.Status   `json:"status"`
	Created      stripe.Time     `json:"created"`
	Metadata     stripe.Metadata `json:"metadata"`
	URL          stripe.Text     `json:"url"`
	ExpiresAt    stripe.Time     `json:"expires_at"`
	ClientSecret stripe.Text     `json:"client_secret"`
	Received     int64           `json:"amount_received"`
	Amount       int64           `json:"amount"`
	Currency     money.Currency  `json:"currency"`
}

// Writer makes the writes of one server. Errors that are the caller's to know
// are of type *Error.
type Writer struct {
	DB     *db.DB
	Stripe *client.Client // nil without a key
	Log    *slog.Logger

	flights    singleflight.Group // by reference; only one server runs on a database
	recoveries sync.Map           // a *recovery by path
	prices     priceCache
}

var errNoKey = errorf(NoStripeKey, "Writes to Stripe are off. To turn them on, set STRIPE_SECRET_KEY and restart.")

// write returns the one object of a request's reference, as it now is. body is
// the tidied request, whose JSON must stay the same from release to release.
func (w *Writer) write(ctx context.Context, req request, body any) (object, error) {
	if w.Stripe == nil {
		return object{}, errNoKey
	}
	canonical, err := json.Marshal(body, json.Deterministic(true))
	if err != nil {
		return object{}, err
	}
	sum := sha256.Sum256(append([]byte(req.path), canonical...))
	req.digest = hex.EncodeToString(sum[:16])

	type flight struct {
		digest string
		object object
	}
	// Concurrent callers with the same reference and body share one attempt. A caller with a different body waits
	// for that attempt to end and then makes its own, which the record may refuse as a conflict.
	for ctx.Err() == nil {
		shared, err, _ := w.flights.Do(string(req.scope)+" "+req.reference, func() (any, error) {
			// Others share this result, and a send that is cut off has an unknown outcome.
			ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), timeLimit)
			defer cancel()
			o, err := (&attempt{Writer: w, request: req}).run(client.Urgent(ctx))
			return flight{req.digest, o}, err
		})
		if f := shared.(flight); f.digest == req.digest {
			return f.object, err
		}
	}
	return object{}, ctx.Err()
}

// objectPath returns where the object that the request makes or changes is read.
func (r request) objectPath(id stripe.ID) string {
	if r.scope == captureScope {
		return intentsPath + "/" + url.PathEscape(string(id))
	}
	return r.path + "/" + url.PathEscape(string(id))
}
