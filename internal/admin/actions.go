package admin

import (
	"context"
	"errors"
	"net/http"
	"strconv"
	"strings"
	"time"

	"paidonce/internal/db"
	"paidonce/internal/job"
	"paidonce/internal/outbox/alert"
	"paidonce/internal/owner/actions"
	"paidonce/internal/owner/search"
	"paidonce/internal/stripe"
)

// outcomeTimeout is how long an action waits for its work, so that the next page can say how it went.
const outcomeTimeout = 3 * time.Second

type action func(r *http.Request) (actions.Result, error)

// perform takes an action, and returns to the page that it was taken on. Every action goes through it, and so
// happens once for a double tap: the second tap only waits for the first, and is told how that went.
func (a *admin) perform(do action) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if err := r.ParseForm(); err != nil {
			a.fail(w, r, badRequest("That form could not be read: "+err.Error()))
			return
		}
		s := sessionOf(r)
		t, isRepeat := s.taps.begin(a.DB.Now(), offerOf(r))
		if !isRepeat {
			a.carryOut(t, do, r)
		}
		a.answer(w, r, t, isRepeat)
	}
}

// unlessRepeat guards a button that is no action against the second tap of a double tap.
func (a *admin) unlessRepeat(next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if t := sessionOf(r).taps.repeated(a.DB.Now()); t != nil {
			a.answer(w, r, t, true)
			return
		}
		next(w, r)
	}
}

// offerOf returns the offer of a request's tap, or "" if its form does not say when it was offered.
func offerOf(r *http.Request) string {
	if !r.PostForm.Has("offered") {
		return ""
	}
	return r.URL.Path + "?" + r.PostForm.Encode()
}

// carryOut takes an action, and records in its tap how that went.
func (a *admin) carryOut(t *tap, do action, r *http.Request) {
	defer close(t.done)
	t.back = local(r.Referer())
	t.err = errors.New("the action did not finish") // This stays if it panics.

	// A second tap makes the browser drop the first request, which must still be carried out.
	ctx := context.WithoutCancel(r.Context())
	result, err := do(r.WithContext(ctx))
	if err == nil {
		result, err = a.Actions.Await(ctx, result, outcomeTimeout)
	}
	t.told, t.err = notice{Text: result.Text, Dismissed: result.Dismissed, Shipped: result.Shipped}, err
	switch {
	case errors.As(err, new(actions.Refusal)):
		t.told, t.err = notice{Text: err.Error(), Tone: bad}, nil
	case result.Changed:
		t.told.Tone = good
	}
}

// answer says how a tap went, once that is known.
func (a *admin) answer(w http.ResponseWriter, r *http.Request, t *tap, isRepeat bool) {
	<-t.done
	if t.err != nil {
		a.fail(w, r, t.err)
		return
	}
	told := t.told
	if isRepeat {
		told.Text += " A second tap was ignored."
	}
	sessionOf(r).notice.Store(&told)
	http.Redirect(w, r, t.back, http.StatusSeeOther)
}

func onJob(do func(context.Context, job.Key) (actions.Result, error)) action {
	return func(r *http.Request) (actions.Result, error) {
		key, err := job.ParseKey(r.PathValue("key"))
		if err != nil {
			return actions.Result{}, db.ErrNotFound
		}
		return do(r.Context(), key)
	}
}

func (a *admin) onSale(do func(context.Context, int64) (actions.Result, error)) action {
	return func(r *http.Request) (actions.Result, error) {
		sale, err := search.Sale(a.DB.Read(r.Context()), r.PathValue("id"))
		if err != nil {
			return actions.Result{}, err
		}
		return do(r.Context(), sale)
	}
}

// retry runs the jobs whose keys the address lists, with commas between them.
func (a *admin) retry(r *http.Request) (actions.Result, error) {
	var keys []job.Key
	for name := range strings.SplitSeq(r.PathValue("keys"), ",") {
		key, err := job.ParseKey(name)
		if err != nil {
			return actions.Result{}, db.ErrNotFound
		}
		keys = append(keys, key)
	}
	return a.Actions.RetryEach(r.Context(), keys)
}

func (a *admin) retryAll(r *http.Request) (actions.Result, error) {
	return a.Actions.RetryAll(r.Context())
}

func (a *admin) dismiss(r *http.Request) (actions.Result, error) {
	return a.Actions.Dismiss(r.Context(), alert.ID(r.PostFormValue("alert")))
}

func (a *admin) restore(r *http.Request) (actions.Result, error) {
	return a.Actions.Restore(r.Context(), alert.ID(r.PostFormValue("alert")))
}

func (a *admin) replay(r *http.Request) (actions.Result, error) {
	return a.Actions.Replay(r.Context(), stripe.ID(r.PathValue("id")))
}

func (a *admin) resendCallback(r *http.Request) (actions.Result, error) {
	offered, err := a.offered(r)
	if err != nil {
		return actions.Result{}, err
	}
	return a.Actions.ResendCallback(r.Context(), r.PathValue("id"), offered)
}

func (a *admin) resendReceipt(r *http.Request) (actions.Result, error) {
	offered, err := a.offered(r)
	if err != nil {
		return actions.Result{}, err
	}
	return a.onSale(func(ctx context.Context, sale int64) (actions.Result, error) {
		return a.Actions.ResendReceipt(ctx, sale, offered)
	})(r)
}

func (a *admin) resumeMail(r *http.Request) (actions.Result, error) {
	return a.Actions.ResumeMail(r.Context(), mailSeq(r))
}

// offered returns the time at which the page with the submitted form was rendered. An action that does
// something anew each time uses it to recognise the same form, however much later that is sent again.
func (a *admin) offered(r *http.Request) (time.Time, error) {
	ms, err := strconv.ParseInt(r.PostFormValue("offered"), 10, 64)
	if err != nil || ms > a.DB.Now().UnixMilli() {
		return time.Time{}, badRequest("That form is out of date. Go back, reload the page and try again.")
	}
	return time.UnixMilli(ms), nil
}
