// Package importer loads past sales from Stripe into the ledger without sending any callback or mail. It reads
// Stripe's lists with related objects expanded, so that one request brings up to a hundred sales.
package importer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"time"

	"paidonce/internal/clock"
	"paidonce/internal/config"
	"paidonce/internal/db"
	"paidonce/internal/ledger"
	"paidonce/internal/shop"
	"paidonce/internal/stripe"
	"paidonce/internal/stripe/client"
)

const (
	salesPerCommit = 20
	maxPageSize    = 100 // Stripe's limit
	pageAttempts   = 6   // with waits that double: about a minute in all
)

// ErrNoKey reports that there is no key to read Stripe with.
var ErrNoKey = errors.New(
	"an import reads from Stripe, so it needs STRIPE_SECRET_KEY. A restricted key that can read will do",
)

// Count is how far one of Stripe's lists has been read.
type Count struct {
	Name   string `json:"name"`
	Read   int    `json:"read"`
	Loaded int    `json:"loaded"` // the others are no sales, or belong to none since the date
}

// Summary is what an import did.
type Summary struct {
	Since  stripe.Time `json:"since"`
	Lists  []Count     `json:"lists"`
	Orders int64       `json:"orders"` // in the database now
}

// Importer loads sales from Stripe.
type Importer struct {
	DB     *db.DB
	Config *config.Config
	Stripe *client.Client // nil without a key
	Ledger *ledger.Ledger
}

// importer is one run of an Importer.
type importer struct {
	Importer
	started   time.Time
	firstRead stripe.Stamp
	pageSize  int
	since     stripe.Time // zero for all time
	oldest    stripe.Time // since, or when an earlier sale was made that had to be loaded
}

// Run imports the sales made since a time, or with zero all of them, and every
// subscription that has been alive since then. It calls progress after each
// page. Whenever it stops, running it again is safe.
func (s Importer) Run(ctx context.Context, since stripe.Time, progress func(Count)) (Summary, error) {
	if s.Stripe == nil {
		return Summary{}, ErrNoKey
	}
	if err := s.DB.Write(ctx, func(tx *db.Tx) error { return shop.ClaimMode(tx, s.Config) }); err != nil {
		return Summary{}, err
	}
	im := &importer{Importer: s, started: s.DB.Now(), pageSize: maxPageSize, since: since, oldest: since}
	summary := Summary{Since: since}
	for _, l := range im.lists() {
		count, err := im.load(ctx, l, progress)
		if err != nil {
			return Summary{}, fmt.Errorf("import %s: %w", l.name, err)
		}
		summary.Lists = append(summary.Lists, count)
	}
	var err error
	summary.Orders, err = ledger.CountOrders(s.DB.Read(ctx))
	return summary, err
}

// load takes one list into the ledger, a page at a time.
func (im *importer) load(ctx context.Context, l list, progress func(Count)) (Count, error) {
	count, filter := Count{Name: l.name}, l.filter()
	for after := stripe.ID(""); ; {
		p, err := im.readWithRetries(ctx, l, filter, after)
		if err != nil {
			return count, err
		}
		if err := im.save(ctx, p.sales); err != nil {
			return count, err
		}
		count.Read += p.read
		count.Loaded += p.loaded
		progress(count)
		if p.next == "" {
			return count, nil
		}
		after = p.next
	}
}

type page struct {
	sales        []*stripe.Objects // to save
	related      stripe.Related    // of those sales
	read, loaded int
	next         stripe.ID
}

// readWithRetries reads a page and retries temporary failures, so that a short outage at Stripe does not end a
// long import.
func (im *importer) readWithRetries(ctx context.Context, l list, filter url.Values, after stripe.ID) (page, error) {
	for attempt := 1; ; attempt++ {
		p, err := im.read(ctx, l, filter, after)
		refusal, ok := errors.AsType[*client.Error](err)
		if !ok || !refusal.Passing || attempt == pageAttempts {
			return p, err
		}
		if refusal.Status == 0 || refusal.Status >= http.StatusInternalServerError {
			// On a large account, Stripe can run out of time for a full page with its expansions.
			im.pageSize = max(im.pageSize/2, 1)
		}
		if err := clock.Sleep(ctx, max(im.Config.RetryBase<<(attempt-1), refusal.RetryAfter)); err != nil {
			return page{}, err
		}
	}
}

func (im *importer) read(ctx context.Context, l list, filter url.Values, after stripe.ID) (page, error) {
	query := url.Values{"limit": {fmt.Sprint(im.pageSize)}}
	maps.Copy(query, filter)
	listed, next, err := im.listPage(ctx, l.kind, query, after)
	if err != nil {
		return page{}, err
	}
	p := page{read: len(listed), next: next}
	for _, c := range listed {
		c.stored, err = im.storedSale(ctx, c.subject)
		if err != nil {
			return page{}, err
		}
		sales, err := l.choose(ctx, c)
		if err != nil {
			return page{}, err
		}
		if len(sales) > 0 {
			p.loaded++
		}
		for _, sale := range sales {
			if sale == c.Objects && im.alreadyImported(c) {
				continue
			}
			if err := im.complete(ctx, &p, sale); err != nil {
				return page{}, err
			}
			p.sales = append(p.sales, sale)
		}
	}
	return p, nil
}

// complete reads what a list does not bring with a sale.
func (im *importer) complete(ctx context.Context, p *page, sale *stripe.Objects) error {
	if err := im.Stripe.Complete(ctx, sale); err != nil {
		return err
	}
	// What the page's earlier sales brought is not in the catalogue yet, but will be before this one is saved.
	err := im.Stripe.Catalogue(ctx, sale, func(sale *stripe.Objects) (prices, products []stripe.ID, err error) {
		// A session's lines name their products already, and many shops make a new product for each checkout.
		wanted := stripe.Objects{Invoices: sale.Invoices, Subscriptions: sale.Subscriptions}
		wanted.Related.Add(p.related)
		wanted.Related.Add(sale.Related)
		return ledger.Uncatalogued(im.DB.Read(ctx), &wanted)
	})
	p.related.Add(sale.Related)
	return err
}

// A candidate is a listed object, with those that were expanded in it.
type candidate struct {
	*stripe.Objects
	subject *stripe.Object
	stored  *stripe.Objects // its sale in the ledger; nil if it has none
}

func (im *importer) listPage(
	ctx context.Context,
	kind stripe.Kind,
	filter url.Values,
	after stripe.ID,
) (listed []candidate, next stripe.ID, err error) {
	var rows []client.Listed
	if kind == stripe.KindSubscription {
		rows, next, err = im.Stripe.ReadSubscribers(ctx, filter, after)
	} else {
		rows, next, err = im.Stripe.ReadPage(ctx, kind, filter, after)
	}
	for _, row := range rows {
		im.firstRead = cmp.Or(im.firstRead, row.Subject.AsOf)
		listed = append(listed, candidate{Objects: row.Objects, subject: row.Subject})
	}
	return listed, next, err
}

func (im *importer) storedSale(ctx context.Context, o *stripe.Object) (*stripe.Objects, error) {
	for _, id := range slices.Compact([]stripe.ID{o.ID, o.Links.Intent, o.Links.Charge}) {
		if id == "" {
			continue
		}
		stored, err := ledger.Stored(im.DB.Read(ctx), id)
		if err != nil || len(stored.All()) > 0 {
			return stored, err
		}
	}
	return nil, nil
}

// alreadyImported reports whether this import has stored the object already, as part of another.
// A subscription that came with its session lacked its customer.
func (im *importer) alreadyImported(c candidate) bool {
	if c.stored == nil || len(c.Related.Customers) > 0 {
		return false
	}
	stored := c.stored.Find(c.subject.ID)
	return stored != nil && stored.AsOf.Fetched && stored.AsOf.Compare(im.firstRead) >= 0
}

// save commits a few sales at a time. After each commit it sleeps for as long as the commit took, so that a server
// in another process can get the write lock for its webhooks.
func (im *importer) save(ctx context.Context, sales []*stripe.Objects) error {
	for _, sale := range sales {
		for _, object := range sale.All() {
			im.oldest = min(im.oldest, object.Created)
		}
		// An import has no event that says when a renewal failed. Use the start of the period, so that importing
		// does not give a past-due subscription a new grace period.
		for _, s := range sale.Subscriptions {
			if s.Status == stripe.PastDue && s.PeriodStart != 0 {
				s.Since = min(s.Since, s.PeriodStart)
			}
		}
	}
	for batch := range slices.Chunk(sales, salesPerCommit) {
		began := time.Now()
		err := im.DB.Write(ctx, func(tx *db.Tx) error {
			for _, sale := range batch {
				update := ledger.Update{Objects: sale, Livemode: im.Config.LiveKey(), Import: true}
				if _, err := im.Ledger.Apply(tx, update); err != nil {
					return err
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
		if err := clock.Sleep(ctx, time.Since(began)); err != nil {
			return err
		}
	}
	return nil
}
