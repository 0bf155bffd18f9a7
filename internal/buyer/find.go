package buyer

// This file is "Find my purchases". The request only hands the address to Run and
// answers, so neither its words nor its time can tell whether the address has bought anything.

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"net/http"
	"net/mail"
	"slices"
	"strings"
	"time"

	"paidonce/internal/db"
	"paidonce/internal/ledger"
	"paidonce/internal/outbox"
	"paidonce/internal/shop"
)

const (
	findPath  = "/purchases"
	askedPath = "/purchases/asked"

	maxAddress = 254 // bytes, as SMTP has it
	maxAsked   = 256 // addresses that wait to be looked up

	// One address gets a mail at most this often, and this many in 24 hours.
	mailEvery       = 10 * time.Minute
	mailsPerAddress = 3
	// The whole shop sends this many in 24 hours, and one more for each order of that time.
	mailsPerShop = 100
)

// findable reports whether links can be mailed.
func (s *Site) findable(state shop.State) bool {
	return slices.Contains(s.Outbox.Mails, outbox.Purchases) && s.pages.Origin(state.Mode != shop.Test) != ""
}

func (s *Site) ifFindable(serve handler) handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		q := s.DB.Read(r.Context())
		on, err := s.pages.On(q)
		if !on {
			return cmp.Or(err, db.ErrNotFound)
		}
		state, err := shop.ReadState(q)
		if err != nil {
			return err
		}
		if !s.findable(state) {
			return s.render(w, r, notice(http.StatusNotFound, "", "This shop does not mail links",
				"If you have lost the link to your order, please ask the shop for it."))
		}
		return serve(w, r)
	}
}

// findForm is what was typed into the form, and what is wrong with it.
type findForm struct{ Typed, Mistake string }

func findPage(status int, form findForm) page {
	return page{
		status:   status,
		template: "find",
		Title:    "Find my purchases",
		Text:     "Give the email address that you paid with, and we will mail it a link to each of your orders.",
		Data:     form,
	}
}

func (s *Site) showFindForm(w http.ResponseWriter, r *http.Request) error {
	return s.render(w, r, findPage(http.StatusOK, findForm{}))
}

func (s *Site) find(w http.ResponseWriter, r *http.Request) error {
	typed := r.PostFormValue("email")
	address, err := mail.ParseAddress(strings.TrimSpace(typed))
	if err != nil || len(address.Address) > maxAddress {
		mistake := "Please give one email address, such as name@example.com."
		return s.render(w, r, findPage(http.StatusBadRequest, findForm{typed, mistake}))
	}
	select {
	case s.asked <- address.Address:
		http.Redirect(w, r, askedPath, http.StatusSeeOther)
		return nil
	default:
		mistake := "We are busy just now. Please try again in a moment."
		return s.render(w, r, findPage(http.StatusServiceUnavailable, findForm{typed, mistake}))
	}
}

func (s *Site) showAsked(w http.ResponseWriter, r *http.Request) error {
	return s.render(w, r, notice(http.StatusOK, good, "Check your mail", fmt.Sprintf(
		"If that address has bought from us, its links should arrive in a few minutes. Look in your spam folder too. "+
			"We send at most one such mail every %.0f minutes, and %d a day.", mailEvery.Minutes(), mailsPerAddress)))
}

// Run mails links to the addresses that have been asked for, until ctx ends. An address that
// is still waiting then is forgotten, since storing it would let any stranger write to the disk.
func (s *Site) Run(ctx context.Context) {
	for {
		select {
		case address := <-s.asked:
			if err := s.mailLinks(ctx, address); err != nil && ctx.Err() == nil {
				s.Log.Error("cannot mail a buyer their purchases", "error", err)
			}
		case <-ctx.Done():
			return
		}
	}
}

// mailLinks queues the mail, if the address has bought something and the limits allow it. The mail belongs to the
// newest order and goes to that order's address, so what was typed is never stored. Only Run calls it, so nothing
// can come between the check and the write.
func (s *Site) mailLinks(ctx context.Context, address string) error {
	q := s.DB.Read(ctx)
	left, err := s.mailsLeft(q, address)
	if left <= 0 {
		return err
	}
	purchases, err := ledger.PurchasesOf(q, address)
	if len(purchases) == 0 {
		return err
	}
	if left == 1 {
		s.Log.Warn("the shop has reached its daily limit of mails for Find my purchases")
	}
	id := fmt.Sprintf("%s.%s", outbox.Purchases, strings.ToLower(rand.Text()))
	return s.DB.Write(ctx, func(tx *db.Tx) error {
		sale, err := ledger.Surviving(tx, purchases[0].Sale)
		if err != nil {
			return err
		}
		_, err = s.Outbox.Mail(tx, outbox.Mail{ID: id, Kind: outbox.Purchases, Sale: sale}, tx.Now)
		return err
	})
}

// mailsLeft returns how many more mails the shop may send, or zero if this address may have none now.
// It counts the mails in the database, so a restart lifts no limit.
func (s *Site) mailsLeft(q db.Querier, address string) (int, error) {
	now := s.DB.Now()
	dayAgo := now.Add(-24 * time.Hour)
	type counts struct{ all, toAddress, justNow int }
	sent, err := db.One(q, func(c *counts) []any { return []any{&c.all, &c.toAddress, &c.justNow} }, `
		SELECT count(*), count(*) FILTER (WHERE theirs), count(*) FILTER (WHERE theirs AND created_ms > ?)
		FROM (
			SELECT created_ms, coalesce(corrected_emails.email_key, orders.email_key) = ? AS theirs
			FROM mails LEFT JOIN orders USING (sale) LEFT JOIN corrected_emails USING (sale)
			WHERE kind = 'purchases' AND created_ms > ?)`,
		now.Add(-mailEvery).UnixMilli(), ledger.Fold(address), dayAgo.UnixMilli())
	if err != nil || sent.justNow > 0 || sent.toAddress >= mailsPerAddress {
		return 0, db.Wrap(err, "count the mails of purchases")
	}
	// Counting as many orders as there were mails shows whether the limit is near.
	orders, err := db.Value[int](q, `SELECT count(*) FROM (SELECT 1 FROM orders WHERE created > ? LIMIT ?)`,
		dayAgo.Unix(), sent.all)
	if err != nil {
		return 0, db.Wrap(err, "count the day's orders")
	}
	return mailsPerShop + orders - sent.all, nil
}
