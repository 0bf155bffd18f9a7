package billing

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/stripe/stripe-go/v82/form"

	"paidonce/internal/clock"
	"paidonce/internal/db"
	"paidonce/internal/ledger"
	"paidonce/internal/stripe"
	"paidonce/internal/stripe/client"
)

const (
	// keyLife is the longest that Stripe is taken to keep a key. It promises a
	// day, and nothing here relies on it keeping one at all.
	keyLife   = 48 * time.Hour
	clockSkew = 15 * time.Minute // webhooks stop verifying at a third of this
	maxSends  = 3                // under one key, in one attempt
	maxSteps  = 20               // the record keeps the progress, so a repeat goes further
)

// attempt is one go at a request. No other runs for its reference meanwhile.
type attempt struct {
	*Writer
	request
	rec      record
	failures int
}

// errAgain reports that a step has moved the record on, and another is due.
var errAgain = errors.New("Stripe has seen this reference many times")

func (a *attempt) run(ctx context.Context) (o object, err error) {
	if a.rec, err = load(a.DB.Read(ctx), a.scope, a.reference); err != nil {
		return object{}, err
	}
	for range maxSteps {
		if o, err = a.step(ctx); !errors.Is(err, errAgain) {
			break
		}
	}
	if err == nil && o.payable() {
		err = a.checkUnpaid(ctx, o.ID)
	}
	if err != nil {
		return object{}, a.explain(err)
	}
	return o, nil
}

func (a *attempt) step(ctx context.Context) (object, error) {
	if bound := a.rec.state == unknown || a.rec.state == created; bound && a.rec.digest != a.digest {
		return object{}, a.conflict()
	}
	if a.rec.state == created {
		return a.reread(ctx)
	}
	found, err := a.search(ctx)
	if err != nil {
		return object{}, err
	}
	if found != nil {
		if err := a.adopt(ctx, *found); err != nil {
			return object{}, err
		}
		if a.rec.digest != a.digest {
			return object{}, a.conflict()
		}
		return *found, nil
	}
	if err := a.checkUnpaid(ctx, ""); err != nil {
		return object{}, err
	}
	return a.send(ctx)
}

// reread returns the record's object as it now is, unless it must be replaced.
func (a *attempt) reread(ctx context.Context) (object, error) {
	o, err := read(a.Stripe.Get(ctx, a.path+"/"+url.PathEscape(string(a.rec.object)), nil))
	if err != nil || o.Status != stripe.Expired {
		return o, err
	}
	// A restored database may have forgotten that the session was replaced already.
	now := a.DB.Now()
	a.rec.state, a.rec.object, a.rec.since, a.rec.sent = expired, "", latest(o.Created.UTC(), now.Add(-keyLife)), now
	a.rec.generation++
	return object{}, errAgain
}

// listing is one of Stripe's lists, narrowed.
type listing struct {
	path  string
	query url.Values
}

// listings returns where an object of the reference could be.
func (a *attempt) listings() []listing {
	// Stripe can finish a request long after answering it with 500.
	window := url.Values{
		"created[gte]": {strconv.FormatInt(a.rec.since.Unix(), 10)},
		"created[lte]": {strconv.FormatInt(a.rec.sent.Add(keyLife).Unix(), 10)},
	}
	ofPayment := listing{refundsPath, url.Values{"payment_intent": {a.payment}}}
	// After a refusal the reference's earlier body may have been for another
	// payment, or for the other kind of object.
	switch anyBody := a.rec.state == refused; {
	case a.scope == refundScope && anyBody:
		return []listing{ofPayment, {refundsPath, window}}
	case a.scope == refundScope:
		return []listing{ofPayment}
	case anyBody:
		return []listing{{sessionsPath, window}, {intentsPath, window}}
	case a.rec.state == unsent:
		return nil
	}
	return []listing{{a.path, window}}
}

// search returns the reference's object, or nil if Stripe has none that counts.
// It uses lists, because Stripe's search API lags behind writes.
func (a *attempt) search(ctx context.Context) (*object, error) {
	for _, list := range a.listings() {
		for answer, err := range a.Stripe.List(ctx, list.path, list.query) {
			o, err := read(answer, err)
			if err != nil {
				return nil, err
			}
			// A session's own PaymentIntent has the reference too, but no digest.
			ours := a.scope == refundScope || o.Metadata[digestKey] != ""
			if ours && o.Metadata[a.scope.referenceKey()] == a.reference && o.Status != stripe.Expired {
				return &o, nil
			}
		}
	}
	return nil, nil
}

// send records the request, sends it, and records what that shows.
func (a *attempt) send(ctx context.Context) (object, error) {
	rec, now := a.rec, a.DB.Now()
	inDoubt := rec.state == unknown
	if !inDoubt || rec.form == "" {
		params, err := a.params(ctx, stripe.Metadata{a.scope.referenceKey(): a.reference, digestKey: a.digest})
		if err != nil {
			return object{}, err
		}
		var values form.Values
		form.AppendTo(&values, params)
		rec.form, rec.email = values.Encode(), a.email
	}
	if rec.state == unsent {
		rec.since = now.Add(-clockSkew)
	}
	// What is older than any key has just been searched for the last time.
	rec.digest, rec.state, rec.since, rec.sent = a.digest, unknown, latest(rec.since, now.Add(-keyLife)), now
	if err := a.save(ctx, rec); err != nil {
		return object{}, err
	}

	answer, err := a.Stripe.Post(ctx, a.path, rec.form, rec.key())
	if failure, ok := errors.AsType[*client.Error](err); ok {
		return object{}, a.failed(ctx, failure, inDoubt)
	}
	o, err := read(answer, err)
	if err == nil {
		err = a.adopt(ctx, o)
	}
	if err == nil && replayed(answer.Header) {
		err = errAgain // a replay shows the object as it was at first
	}
	return o, err
}

// failed records what a failed send proves. inDoubt is whether an earlier send
// under this key has an unknown outcome.
func (a *attempt) failed(ctx context.Context, e *client.Error, inDoubt bool) error {
	rec := a.rec
	clientError := e.Status/100 == 4
	otherParams := e.Type == "idempotency_error" && e.Status != http.StatusConflict
	spent := otherParams || clientError && replayed(e.Header)
	switch {
	case spent:
		rec.state = refused
		rec.generation++
	case judged(e):
		// Stripe keeps some refusals under the key and not others. The next send finds out which.
		rec.state = refused
	case clientError && e.Status != http.StatusConflict && !inDoubt:
		// Turned away at the door, which says nothing of any send but this one.
		rec.state = refused
	}
	if otherParams || replayed(e.Header) {
		rec.since = rec.sent.Add(-keyLife) // the key may be older than the record
	}
	if err := a.save(ctx, rec); err != nil {
		return err
	}
	if spent {
		return errAgain
	}
	// Stripe advises against repeating a 500, but the search before the repeat may settle it.
	if a.failures++; clientError && !e.Passing || e.RetryAfter > 0 || a.failures == maxSends {
		return e
	}
	if clock.Sleep(ctx, a.Stripe.RetryWait<<(a.failures-1)) != nil {
		return e
	}
	return errAgain
}

// judged reports whether Stripe refused a request for what it says, and not for
// who sent it or when.
func judged(e *client.Error) bool {
	return !e.Passing && slices.Contains([]int{http.StatusBadRequest, http.StatusPaymentRequired, http.StatusNotFound}, e.Status)
}

func replayed(h http.Header) bool { return h.Get("Idempotent-Replayed") == "true" }

// adopt records an object as the reference's.
func (a *attempt) adopt(ctx context.Context, o object) error {
	rec := a.rec
	rec.state, rec.object, rec.digest = created, o.ID, cmp.Or(o.Metadata[digestKey], a.digest)
	if err := a.save(ctx, rec); err != nil {
		return err
	}
	a.Log.Info("write to Stripe recorded", "scope", a.scope, "reference", a.reference, "object", o.ID)
	return nil
}

// save commits even after the time limit, so that no answer of Stripe's is wasted.
func (a *attempt) save(ctx context.Context, rec record) error {
	if err := a.DB.Write(context.WithoutCancel(ctx), rec.save); err != nil {
		return err
	}
	a.rec = rec
	return nil
}

// checkUnpaid refuses a sale that the ledger has money for, in hand or on its
// way. own is a PaymentIntent of which Stripe has just given later word.
func (a *attempt) checkUnpaid(ctx context.Context, own stripe.ID) error {
	if a.scope != saleScope {
		return nil
	}
	o, err := db.Maybe(db.One(a.DB.Read(ctx), ledger.OrderFields, ledger.SelectOrders+` WHERE reference = ?
		AND status NOT IN ('failed', 'canceled') AND NOT (status = 'pending' AND payment_intent IS ?) LIMIT 1`, a.reference, own))
	if o == nil {
		return err
	}
	return a.alreadyPaid(*o)
}

// payable reports whether a buyer who is given the object could pay it.
func (o object) payable() bool {
	return !slices.Contains([]stripe.Status{stripe.Complete, stripe.Succeeded, stripe.Processing, stripe.RequiresCapture, stripe.Canceled}, o.Status)
}

// errUnreadable stands in for the decoder's error, which can quote a client secret.
var errUnreadable = &client.Error{Message: "its answer was not the object that was asked for"}

func read(answer client.Answer, err error) (o object, _ error) {
	if err != nil {
		return object{}, err
	}
	if json.Unmarshal(answer.JSON, &o, stripe.Lenient) != nil || o.ID == "" {
		return object{}, errUnreadable
	}
	return o, nil
}

func latest(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
