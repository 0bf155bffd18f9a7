package admin

import (
	"cmp"
	"fmt"
	"html/template"
	"net/url"
	"regexp"
	"strings"
	"time"

	"paidonce/internal/config"
	"paidonce/internal/inbox"
	"paidonce/internal/job"
	"paidonce/internal/ledger"
	"paidonce/internal/outbox"
	"paidonce/internal/owner/attention"
	"paidonce/internal/owner/timeline"
	"paidonce/internal/stripe"
	"paidonce/internal/stripe/client"
	"paidonce/internal/text/mask"
)

func (a *admin) functions() template.FuncMap {
	return template.FuncMap{
		"now":         func() int64 { return a.DB.Now().UnixMilli() },
		"passed":      func(t time.Time) bool { return t.Before(a.DB.Now()) },
		"ago":         func(t time.Time) string { return span(a.DB.Now().Sub(t), "%s ago", "just now") },
		"soon":        func(t time.Time) string { return span(t.Sub(a.DB.Now()), "in %s", "in a moment") },
		"minPassword": func() int { return config.MinPassword },
		"date":        func(t time.Time) string { return t.Local().Format("2 Jan 2006") },
		"moment":      func(t time.Time) string { return t.Local().Format("2\u00a0Jan\u00a02006,\u00a015:04\u00a0MST") },
		"instant":     func(t time.Time) string { return t.Local().Format("2 Jan 2006, 15:04:05") },
		"zone":        func() string { return a.DB.Now().Local().Format("MST") },
		"size":        fileSize,
		"count":       count,
		"badge":       func(state any) badge { return badgeOf(fmt.Sprint(state)) },
		"kind":        func(id stripe.ID) string { return kindOf(id).name },
		"described":   describeSubscription,
		"standing":    standing,
		"eventName":   timeline.EventName,
		"messageName": timeline.MessageName,
		"outcome":     timeline.Outcome,
		"masked":      mask.Field,
		"dashboard":   dashboard,
		"link":        link,
		"advice":      advice,
		"prose":       prose,
		"orderBadge":  orderBadge,
		"eventBadge":  eventBadge,
		"jobKeys":     jobKeys,
		"subject":     subject,
	}
}

var backticked = regexp.MustCompile("`([^`]+)`")

// prose escapes a text that was written for a terminal too. What it has in backticks becomes code, and the long
// address that makes a restricted key becomes a link. Only that exact address does, since an alert can quote a
// stranger's words.
func prose(words any) template.HTML {
	escaped := template.HTMLEscapeString(fmt.Sprint(words))
	escaped = backticked.ReplaceAllString(escaped, "<code>$1</code>")
	for _, live := range []bool{false, true} {
		address := template.HTMLEscapeString(client.KeyLink(live))
		escaped = strings.ReplaceAll(escaped, address, `<a href="`+address+`">create the key at Stripe</a>`)
	}
	return template.HTML(escaped) //nolint:gosec // All but our own tags is escaped above.
}

var orderID = regexp.MustCompile(`\bord_\w*(\w{6})\b`)

// advice is prose for an alert, in which each order's long ID becomes a short link.
func advice(text string) template.HTML {
	linked := orderID.ReplaceAllString(string(prose(text)), `<a href="`+home+`/orders/$0">order …$1</a>`)
	return template.HTML(linked) //nolint:gosec // An ID has only letters, digits and underscores.
}

// span puts a length of time into a phrase, or returns brief if it is under a minute.
func span(d time.Duration, phrase, brief string) string {
	const day = 24 * time.Hour
	switch {
	case d < time.Minute:
		return brief
	case d < time.Hour:
		return fmt.Sprintf(phrase, count(int(d/time.Minute), "minute"))
	case d < 2*day:
		return fmt.Sprintf(phrase, count(int(d/time.Hour), "hour"))
	}
	return fmt.Sprintf(phrase, count(int(d/day), "day"))
}

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}

// tone is the CSS class that says how good a state is. The zero tone is neutral.
type tone string

const (
	good    tone = "good"
	waiting tone = "waiting"
	bad     tone = "bad"
)

type badge struct {
	Label string
	Tone  tone
}

// tones covers the states of orders, subscriptions, refunds, disputes, events and deliveries.
var tones = map[string]tone{
	"paid": good, "active": good, "trialing": good, "succeeded": good, "won": good, "done": good, "sent": good,
	"frozen": waiting, "pending": waiting, "duplicate": waiting, "past_due": waiting,
	"incomplete": waiting, "under_review": waiting, "owed": waiting,
	"failed": bad, "disputed": bad, "charged_back": bad, "unpaid": bad, "needs_response": bad, "lost": bad, "dead": bad,
}

var labels = map[string]string{
	"duplicate": "Paid twice",
	"dead":      "Stopped",
	"done":      "Handled",
	"owed":      "Waiting",
	"sent":      "Delivered",
	"off":       "Recorded",
	"dismissed": "Given up",
	"skipped":   "Not needed",
}

func badgeOf(state string) badge {
	return badge{cmp.Or(labels[state], timeline.Words(state)), tones[state]}
}

func orderBadge(o ledger.Order) badge {
	if o.Status == ledger.Paid && o.AmountRefunded > 0 {
		return badge{Label: "Partly refunded"}
	}
	return badgeOf(string(o.Status))
}

func eventBadge(e inbox.Event) badge {
	switch {
	case e.State == inbox.Pending && e.LastError != "":
		return badge{"Failing", bad}
	case e.IgnoredFor == inbox.GivenUp:
		return badgeOf(string(outbox.Dismissed))
	}
	return badgeOf(string(e.State))
}

// standing says where a delivery stands, from its job while it has one.
func standing(d timeline.Delivery) badge {
	switch {
	case d.Job == nil && d.Mail != 0 && d.State == outbox.Sent:
		return badge{"Sent", good} // a mail server's acceptance is all that we know
	case d.Job == nil:
		return badgeOf(string(d.State))
	case d.Job.State == job.Held:
		return badge{"Held until paid", waiting}
	case d.Job.State == job.Dead:
		return badgeOf(string(job.Dead))
	case d.Job.Attempts > 0:
		return badge{"Failing", bad}
	case d.Job.State == job.Blocked:
		return badge{"Waits its turn", waiting}
	}
	return badgeOf(string(d.State))
}

// objectKind is what a Stripe object is called, and where the Dashboard lists it if it does.
type objectKind struct{ name, list string }

var objectKinds = map[string]objectKind{
	"pi": {"Payment", "payments"}, "ch": {"Charge", "payments"}, "py": {"Charge", "payments"}, "cs": {"Checkout", ""},
	"in": {"Invoice", "invoices"}, "sub": {"Subscription", "subscriptions"}, "re": {"Refund", ""}, "pyr": {"Refund", ""},
	"dp": {"Dispute", "disputes"}, "du": {"Dispute", "disputes"}, "evt": {"Event", "events"},
}

func kindOf(id stripe.ID) objectKind {
	prefix, _, _ := strings.Cut(string(id), "_")
	return cmp.Or(objectKinds[prefix], objectKind{name: "Record"})
}

// dashboard returns the address of an object in Stripe's Dashboard.
func dashboard(live bool, id stripe.ID) string {
	address := "https://dashboard.stripe.com/"
	if !live {
		address += "test/"
	}
	if list := kindOf(id).list; list != "" {
		return address + list + "/" + url.PathEscape(string(id))
	}
	return address + "search?query=" + url.QueryEscape(string(id))
}

// pageOf returns the address of one thing in a list.
func pageOf[S ~string](list string, id S) string {
	return home + "/" + list + "/" + url.PathEscape(string(id))
}

// link returns the page of an event, message or mail, or "".
func link(ref timeline.Ref) string {
	switch {
	case ref.Event != "":
		return pageOf("events", ref.Event)
	case ref.Message != "":
		return pageOf("messages", ref.Message)
	case ref.Mail != 0:
		return pageOf("mails", fmt.Sprint(ref.Mail))
	}
	return ""
}

// jobKeys lists the jobs of an item, as the address of its Retry button has them.
func jobKeys(item attention.Item) string {
	keys := []string{item.Job}
	for _, other := range item.Also {
		keys = append(keys, other.Job)
	}
	return strings.Join(keys, ",")
}

// subject returns the page that says most about an item, or "".
func subject(item attention.Item) string {
	switch {
	case item.Order != "":
		return pageOf("orders", item.Order)
	case item.Object != "":
		return pageOf("payments", item.Object)
	}
	return link(item.Ref)
}
