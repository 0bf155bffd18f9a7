//go:build linux

package main

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	"paidonce/internal/inbox"
	"paidonce/internal/ledger"
	"paidonce/internal/outbox/alert"
)

const (
	pageTarget = 20 * time.Millisecond
	pageVisits = 5

	indexTimeout = time.Hour
)

// samples are the queries that find a value for each $name in a route.
var samples = map[string]string{
	"order":        "SELECT id FROM orders WHERE subscription IS NULL AND checkout_session > ''",
	"session":      "SELECT checkout_session FROM orders WHERE checkout_session > ''",
	"payment":      "SELECT payment_intent FROM orders WHERE payment_intent > ''",
	"invoice":      "SELECT invoice FROM orders WHERE invoice > ''",
	"reference":    "SELECT reference FROM orders WHERE reference > ''",
	"name":         "SELECT name FROM orders WHERE name > ''",
	"surname":      "SELECT substr(name, instr(name, ' ') + 1) FROM orders WHERE name > ''",
	"subscription": "SELECT id FROM subscriptions",
	"customer":     "SELECT customer FROM subscriptions",
	"email":        "SELECT email_key FROM subscriptions",
	"user":         "SELECT client_reference_id FROM subscriptions WHERE client_reference_id > ''",
	"plan":         "SELECT body ->> 'plan' FROM subscriptions",
	"product":      "SELECT body ->> '$.items[0].product' FROM subscriptions",
	"unmatched":    "SELECT body ->> 'id' FROM unmatched_payments",
	"event":        "SELECT id FROM events WHERE seq > 100 AND state = 'done'",
	"message":      "SELECT id FROM messages WHERE seq > 100",
}

// A route is one row of the report: a path, with each of the endings that it is visited with.
type route struct{ path, endings string }

const (
	byParty            = " ?customer=$customer ?email=$email ?client_reference_id=$user "
	subscriptionStates = "active trialing past_due unpaid paused incomplete canceled"
)

var routes = []route{
	{"/api/status", "?"},
	{"/api/events", "? /$event ?starting_after=$event ?state=ignored&starting_after=$event ?state=pending&starting_after=$event" + each("?state=", inbox.States)},
	{"/api/orders", "? /$order /$order?wait=1ms ?id=$order ?reference=$reference ?payment_intent=$payment ?checkout_session=$session ?invoice=$invoice " +
		"?subscription=$subscription ?starting_after=$order ?status=refunded&starting_after=$order ?status=paid&email=$email ?status=failed&customer=$customer" +
		byParty + each("?status=", ledger.Statuses)},
	{"/api/subscriptions", "? /$subscription ?starting_after=$subscription ?status=active&email=$email" + byParty + each("?status=", strings.Fields(subscriptionStates))},
	{"/api/unmatched_payments", "? ?email=$email ?starting_after=$unmatched"},
	{"/api/messages", "? ?starting_after=$message"},
	{"/api/access", byParty + "?email=$email&plan=$plan ?customer=$customer&product=$product"},
	{"/admin", "? /stuck" + each("/attention/", alert.Kinds())},
	{"/admin/orders", "? /$order /$order/receipt ?after=$order" + each("?status=", ledger.Statuses)},
	{"/admin/payments", "? /$unmatched ?after=$unmatched"},
	{"/admin/subscriptions", "? /$subscription ?after=$subscription" + each("?status=", strings.Fields(subscriptionStates))},
	{"/admin/messages", "? /$message ?after=$message ?status=owed ?status=dismissed"},
	{"/admin/events", "? /$event ?after=$event ?status=unprocessed ?status=dead ?status=done ?status=ignored"},
	{"/admin/search", each("?q=", strings.Fields("$order $session $payment $invoice $reference $name $surname $subscription $customer $email $user $unmatched $event $message s b"))},
}

func each[S ~string](prefix string, values []S) (endings string) {
	for _, v := range values {
		endings += " " + prefix + string(v)
	}
	return endings
}

// checkIndexed fails until the search index has caught up with the orders that were loaded.
func (t *trial) checkIndexed() error {
	behind, err := sqliteValue[int](t.useSQLite(), "SELECT (SELECT max(seq) FROM sales) - last_sale FROM search_progress")
	if err == nil && behind > 0 {
		return fmt.Errorf("%d sales are not indexed", behind)
	}
	return err
}

// timePages visits every route, with values that match and with one that matches nothing.
func (t *trial) timePages(ctx context.Context) error {
	if err := t.await(ctx, indexTimeout, t.checkIndexed); err != nil {
		return err
	}
	browser, err := t.signIn()
	if err != nil {
		return err
	}
	values := map[string]string{}
	for name, query := range samples {
		if values[name], err = sqliteValue[string](t.useSQLite(), query+" LIMIT 1"); err != nil {
			return fmt.Errorf("find a sample %s: %w", name, err)
		}
	}
	for _, r := range routes {
		var medians []time.Duration
		for ending := range strings.FieldsSeq(r.endings) {
			matching := os.Expand(ending, func(name string) string { return url.PathEscape(values[name]) })
			missing := os.Expand(ending, func(string) string { return "pi_3MatchesNothingAtAll0000" })
			for _, query := range slices.Compact([]string{matching, missing}) {
				median, err := t.visit(ctx, browser, r.path+query, query == matching)
				if err != nil {
					return err
				} else if median > pageTarget {
					log.Printf("slow: %.1f ms for %s", ms(median), r.path+query)
				}
				medians = append(medians, median)
			}
		}
		slices.Sort(medians)
		t.note(fmt.Sprintf("%s (%d)", r.path, len(medians)), "%.1f ms, worst %.1f", percentileMS(medians, 50), percentileMS(medians, 100))
	}
	return nil
}

// visit returns the median time that a path takes, redirects included.
func (s *server) visit(ctx context.Context, browser *http.Client, path string, exists bool) (time.Duration, error) {
	times := make([]time.Duration, pageVisits)
	for i := range times {
		began := time.Now()
		status, body, err := s.get(ctx, browser, path)
		times[i] = time.Since(began)
		if err != nil {
			return 0, err
		} else if status != http.StatusOK && (exists || status != http.StatusNotFound && status != http.StatusBadRequest) {
			return 0, fmt.Errorf("GET %s: %d %.300s", path, status, body)
		}
	}
	slices.Sort(times)
	return times[len(times)/2], nil
}

// signIn returns a client that has the admin's cookie.
func (s *server) signIn() (*http.Client, error) {
	jar, err := cookiejar.New(nil)
	if err != nil {
		return nil, err
	}
	browser := &http.Client{Timeout: client.Timeout, Transport: client.Transport, Jar: jar}
	response, err := browser.PostForm("http://"+s.addr+"/admin/sign-in", url.Values{"password": {adminPassword}})
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.Request.URL.Path != "/admin" {
		return nil, fmt.Errorf("sign in: %s", response.Status)
	}
	return browser, nil
}

func ms(d time.Duration) float64 { return d.Seconds() * 1000 }
