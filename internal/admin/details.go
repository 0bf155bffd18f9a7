package admin

import (
	"errors"
	"io"
	"net/http"
	"strconv"

	"github.com/go-json-experiment/json"

	"paidonce/internal/db"
	"paidonce/internal/delivery/mail"
	"paidonce/internal/inbox"
	"paidonce/internal/job"
	"paidonce/internal/ledger"
	"paidonce/internal/outbox"
	"paidonce/internal/owner/timeline"
	"paidonce/internal/shop"
	"paidonce/internal/stripe"
	"paidonce/internal/text/mask"
)

func isLive(q db.Querier) (bool, error) {
	state, err := shop.ReadState(q)
	return state.Mode == shop.Live, err
}

type eventView struct {
	inbox.Event
	activity
	Live     bool
	Payload  string // masked; empty once it is pruned
	NoReplay string // why it cannot be replayed, if it cannot
	SalePage string // empty if it belongs to no sale
}

func (a *admin) event(r *http.Request, q db.Querier) (page, error) {
	e, err := inbox.Get(q, stripe.ID(r.PathValue("id")))
	if err != nil {
		return page{}, err
	}
	t, timelineErr := timeline.OfEvent(q, e)
	s, activityErr := a.activityOf(q, t, timelineErr)
	payload, payloadErr := inbox.MaskedPayload(q, e)
	live, liveErr := isLive(q)
	v := eventView{Event: e, activity: s, Live: live, Payload: payload, NoReplay: whyNoReplay(e, payload)}
	v.SalePage, err = salePage(q, e.Object)
	p := page{template: "event", Title: timeline.EventName(e.Type), Tab: "more", Data: v}
	return p, errors.Join(activityErr, payloadErr, liveErr, err)
}

func whyNoReplay(e inbox.Event, payload string) string {
	switch {
	case !e.CanReplay():
		return "It would only be ignored again."
	case e.State == inbox.Pending || e.State == inbox.Dead:
		return "It has not been handled yet."
	case payload == "":
		return "Its payload is no longer kept."
	}
	return ""
}

// salePage returns the page of the subscription or the sale that a Stripe object belongs to, or "".
func salePage(q db.Querier, id stripe.ID) (string, error) {
	if sub, err := db.Maybe(ledger.GetSubscription(q, id)); sub != nil || err != nil {
		return pageOf("subscriptions", id), err
	}
	if sale, err := db.Maybe(ledger.SaleOf(q, id)); sale == nil {
		return "", err
	}
	return pageOf("payments", id), nil
}

type messageView struct {
	messageRow
	activity
	Body     string // masked
	SalePage string
	NoResend string // why it cannot be sent now, if it cannot
}

func (a *admin) whyNoResend(d timeline.Delivery) string {
	switch {
	case a.Config.CallbackURL == nil:
		return "`PAIDONCE_CALLBACK_URL` is not set."
	case d.Job == nil:
		return ""
	case d.Job.State == job.Held:
		return "It is held back until its order is paid again, and then goes by itself."
	case d.Job.State == job.Blocked:
		return "It goes by itself once the earlier message about this purchase has gone."
	}
	return "It is still being tried."
}

func (a *admin) message(r *http.Request, q db.Querier) (page, error) {
	m, err := outbox.GetMessage(q, r.PathValue("id"))
	if err != nil {
		return page{}, err
	}
	t, timelineErr := timeline.OfMessage(q, m)
	s, activityErr := a.activityOf(q, t, timelineErr)
	row, rowErr := describeMessage(q, m)
	body, bodyErr := json.Marshal(m, stripe.Lenient)
	v := messageView{
		messageRow: row,
		activity:   s,
		SalePage:   pageOf("orders", row.About.ID),
		NoResend:   a.whyNoResend(row.Delivery),
	}
	if m.Type == outbox.SubscriptionChanged {
		v.SalePage = pageOf("subscriptions", row.About.ID)
	}
	if m.Type == outbox.BalanceDepleted {
		if v.SalePage, err = balancePageOf(m); err != nil {
			return page{}, err
		}
	}
	v.Body, err = mask.JSON(body)
	p := page{template: "message", Title: timeline.MessageName(m.Type), Tab: "more", Data: v}
	return p, errors.Join(activityErr, rowErr, bodyErr, err)
}

type mailView struct {
	mail.Letter
	activity // empty for a receipt that is only previewed
	Order    *ledger.Order
	Frame    string
}

func mailSeq(r *http.Request) int64 {
	seq, _ := strconv.ParseInt(r.PathValue("seq"), 10, 64) // A bad number matches no mail, which gives a 404.
	return seq
}

// letter writes the mail that a request names: a stored one, or an order's receipt as it would be.
func (a *admin) letter(r *http.Request, q db.Querier) (m outbox.Mail, letter mail.Letter, err error) {
	if id := r.PathValue("id"); id != "" {
		var o ledger.Order
		o, err = ledger.GetOrder(q, ledger.OrderID(id))
		m = outbox.Mail{Kind: outbox.Receipt, Sale: o.Sale}
	} else {
		m, err = outbox.MailAt(q, mailSeq(r))
	}
	if err == nil {
		letter, err = a.Mailer.Write(r.Context(), m)
	}
	return m, letter, err
}

func (a *admin) mailPage(r *http.Request, q db.Querier) (page, error) {
	m, letter, err := a.letter(r, q)
	if err != nil {
		return page{}, err
	}
	v := mailView{Letter: letter, Frame: r.URL.EscapedPath() + "/body"}
	if m.Seq != 0 {
		t, err := timeline.OfMail(q, m)
		v.activity, err = a.activityOf(q, t, err)
		if err != nil {
			return page{}, err
		}
	}
	v.Order, err = db.Maybe(ledger.OrderOf(q, m.Sale))
	return page{template: "mail", Title: timeline.MailName(m.Kind), Tab: "orders", Data: v}, err
}

// mailPolicy is the content security policy of a mail's preview. A mail needs inline styles and may come from the
// shop's own template, so it is shown in a sandboxed frame that can run no script and fetch nothing.
const mailPolicy = "sandbox; default-src 'none'; style-src 'unsafe-inline'; img-src data:; " +
	"form-action 'none'; base-uri 'none'; frame-ancestors 'self'"

func (a *admin) mailBody(w http.ResponseWriter, r *http.Request) {
	_, letter, err := a.letter(r, a.DB.Read(r.Context()))
	if err != nil {
		a.fail(w, r, err)
		return
	}
	w.Header().Set("Content-Security-Policy", mailPolicy)
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	_, _ = io.WriteString(w, letter.HTML) // it fails only if the browser has gone
}
