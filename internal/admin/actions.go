package admin

import (
	"context"
	"errors"
	"net/http"
	"strconv"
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

// perform takes an action, and returns to the page that it was taken on.
func (a *admin) perform(do action) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		result, err := do(r)
		if err == nil {
			result, err = a.Actions.Await(r.Context(), result, outcomeTimeout)
		}
		told := &notice{Text: result.Text}
		switch {
		case errors.As(err, new(actions.Refusal)):
			told = &notice{err.Error(), bad}
		case err != nil:
			a.fail(w, r, err)
			return
		case result.Changed:
			told.Tone = good
		}
		sessionOf(r).notice.Store(told)
		http.Redirect(w, r, local(r.Referer()), http.StatusSeeOther)
	}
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

func (a *admin) retryAll(r *http.Request) (actions.Result, error) {
	return a.Actions.RetryAll(r.Context())
}

func (a *admin) dismiss(r *http.Request) (actions.Result, error) {
	return a.Actions.Dismiss(r.Context(), alert.ID(r.PostFormValue("alert")))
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

// offered returns the time at which the page with the submitted form was rendered. The resend actions use it to
// recognise a double click.
func (a *admin) offered(r *http.Request) (time.Time, error) {
	ms, err := strconv.ParseInt(r.PostFormValue("offered"), 10, 64)
	if err != nil || ms > a.DB.Now().UnixMilli() {
		return time.Time{}, badRequest("That form is out of date. Go back, reload the page and try again.")
	}
	return time.UnixMilli(ms), nil
}
