package billing

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"
	"time"

	"github.com/go-json-experiment/json"

	"paidonce/internal/clock"
	"paidonce/internal/db"
	"paidonce/internal/ledger"
	"paidonce/internal/stripe"
	"paidonce/internal/stripe/client"
)

const (
	// keyLife is the longest that we expect Stripe to remember an idempotency key. Stripe promises at least a day.
	// The code is still correct if Stripe forgets a key sooner.
	keyLife = 48 * time.Hour
	// clockSkew is how far our clock may be from Stripe's. Webhooks already fail to verify at five minutes.
	clockSkew = 15 * time.Minute
	// maxSends is how many failed sends one attempt allows.
	maxSends = 3
	// maxSteps bounds one attempt. Progress is saved in the record, so a repeated request continues from there.
	maxSteps = 20
)

// An attempt carries out one request. Only one attempt runs for a reference at a time.
type attempt struct {
	*Writer
	request
	rec      record
	failures int
}

// errAgain tells run to take another step. The caller sees its text only if maxSteps is reached.
var errAgain = errors.New("Stripe has seen this reference many times")

func (a *attempt) run(ctx context.Context) (o object, err error) {
	a.rec, err = load(a.DB.Read(ctx), a.scope, a.reference)
	if err != nil {
		return object{}, err
	}
	if a.scope == saleScope && a.rec.state != created {
		if err := a.recoverForgotten(ctx, a.path); err != nil {
			return object{}, a.explain(err)
		}
		if a.rec, err = load(a.DB.Read(ctx), a.scope, a.reference); err != nil {
			return object{}, err
		}
	}
	for range maxSteps {
		o, err = a.step(ctx)
		if !errors.Is(err, errAgain) {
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
	mayHaveObject := a.rec.state == unknown || a.rec.state == created
	if mayHaveObject && a.rec.digest != a.digest {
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
	o, err := read(a.Stripe.Get(ctx, a.objectPath(a.rec.object), nil))
	if err != nil || o.Status != stripe.Expired {
		return o, err
	}
	if err := a.recoverForgotten(ctx, a.path); err != nil {
		return object{}, err
	}
	// The session has expired, so a new one is needed. The next step searches for one first, because a database
	// that was restored from a backup may not know that the session has been replaced already.
	now := a.DB.Now()
	a.rec.state = expired
	a.rec.object = ""
	a.rec.since = latest(o.Created.UTC(), now.Add(-keyLife))
	a.rec.sent = now
	a.rec.generation++
	return object{}, errAgain
}

// send saves the request in the record, sends it to Stripe, and saves the outcome.
func (a *attempt) send(ctx context.Context) (object, error) {
	rec, now := a.rec, a.DB.Now()
	inDoubt := rec.state == unknown
	if !inDoubt || rec.form == "" {
		params, err := a.params(ctx, a.scope.marks(a.reference, a.digest))
		if err != nil {
			return object{}, err
		}
		if rec.form, err = encodeForm(params, a.extra); err != nil {
			return object{}, err
		}
		rec.email = a.email
	}
	if rec.state == unsent {
		rec.since = now.Add(-clockSkew)
	}
	// The search before this send covered everything older than keyLife, so later searches can skip that time.
	rec.since = latest(rec.since, now.Add(-keyLife))
	rec.digest = a.digest
	rec.state = unknown
	rec.sent = now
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
		// Stripe replays the object as it was when it was created, so the next step reads its current state.
		err = errAgain
	}
	return o, err
}

// failed updates the record after a failed send, and returns errAgain if another step should follow. inDoubt is
// true if an earlier send under this key has an unknown outcome, and so may have created an object.
func (a *attempt) failed(ctx context.Context, e *client.Error, inDoubt bool) error {
	rec := a.rec
	clientError := e.Status/100 == 4
	otherParams := e.Type == "idempotency_error" && e.Status != http.StatusConflict
	keyUsedUp := otherParams || clientError && replayed(e.Header)
	switch {
	case keyUsedUp:
		rec.state = refused
		rec.generation++
	case refusedForContent(e):
		// Stripe keeps some refusals under the key and not others. The next send finds out which.
		rec.state = refused
	case clientError && e.Status != http.StatusConflict && !inDoubt:
		// Stripe rejected the request before running it, as it does for a bad API key or a rate limit. That proves
		// that nothing was created only if there was no earlier send with an unknown outcome.
		rec.state = refused
	}
	if otherParams || replayed(e.Header) {
		rec.since = rec.sent.Add(-keyLife) // the key may be older than the record
	}
	if err := a.save(ctx, rec); err != nil {
		return err
	}
	if keyUsedUp {
		return errAgain
	}
	// Stripe advises against repeating a request that got a 500. The next step is still worth taking, because it
	// begins with a search that may find the object.
	a.failures++
	permanent := clientError && !e.Passing
	if permanent || e.RetryAfter > 0 || a.failures == maxSends {
		return e
	}
	if clock.Sleep(ctx, a.Stripe.RetryWait<<(a.failures-1)) != nil {
		return e
	}
	return errAgain
}

// refusedForContent reports whether Stripe refused a request because of its parameters, and not because of the
// API key or a rate limit.
func refusedForContent(e *client.Error) bool {
	return !e.Passing &&
		slices.Contains([]int{http.StatusBadRequest, http.StatusPaymentRequired, http.StatusNotFound}, e.Status)
}

func replayed(h http.Header) bool { return h.Get("Idempotent-Replayed") == "true" }

// adopt records an object as the reference's.
func (a *attempt) adopt(ctx context.Context, o object) error {
	rec := a.rec
	rec.state = created
	rec.object = o.ID
	rec.digest = cmp.Or(o.Metadata[scopeKeys[a.scope].digest], a.digest)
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

// checkUnpaid returns an error if the ledger has a paid or pending order for the reference. A pending order of the
// PaymentIntent own is ignored: Stripe has just said that it can be paid, which is newer than the ledger's state.
func (a *attempt) checkUnpaid(ctx context.Context, own stripe.ID) error {
	if a.scope != saleScope {
		return nil
	}
	o, err := db.Maybe(db.One(a.DB.Read(ctx), ledger.OrderFields, ledger.SelectOrders+` WHERE reference = ?
		AND status NOT IN ('failed', 'canceled') AND NOT (status = 'pending' AND payment_intent IS ?)
		LIMIT 1`, a.reference, own))
	if o == nil {
		return db.Wrap(err, "look for a paid order")
	}
	return a.alreadyPaid(*o)
}

// payable reports whether a buyer who is given the object could pay it.
func (o object) payable() bool {
	switch o.Status {
	case stripe.Complete, stripe.Succeeded, stripe.Processing, stripe.RequiresCapture, stripe.Canceled:
		return false
	}
	return true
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
