package ledger

// Some rules compare a sale with others: whose subscription it continues, which
// order it repeats or waits for, and what else its buyer subscribes to. This file
// reads those others, and derives a sale again when one of them changes.

import (
	"cmp"
	"slices"

	"paidonce/internal/db"
	"paidonce/internal/stripe"
)

// others is what one change has found out about other sales.
type others struct {
	began    *sale         // that began the subscription which this sale continues
	original *sale         // that this one is a duplicate of
	twin     *Subscription // an older live subscription of the same buyer to the same product
	later    []int64       // the sales of such subscriptions that are newer
	waitsFor companion
	accepted Source // that this change accepted, because of an order from before sources were told apart
	watching []dependency
}

// watch has the sale derived again when something changes.
func (c *change) watch(d dependency) { c.watching = append(c.watching, d) }

// keepWatching adds what the change has come to watch to the sale's dependencies.
func (c *change) keepWatching() {
	all := slices.Concat(c.sale.Context.Dependencies, c.watching)
	slices.Sort(all)
	c.sale.Context.Dependencies = slices.Compact(all)
}

// orderKey is what a sale watches in order to follow the bearing of another.
func orderKey(id OrderID) dependency { return dependency(id) }

// bearing is all of a sale that matters to the rules for other sales.
type bearing struct {
	marks              marks
	apart              Source
	paymentLink        stripe.ID
	ended              bool // its subscription has
	renews             bool
	products           string // of its subscription
	referenceOnPayment bool
	order              orderBearing
}

// orderBearing is what a fulfilled order means to one that may repeat it or be the same money.
type orderBearing struct {
	id          OrderID
	reference   stripe.Text
	status      Status
	refunded    int64
	buyer       stripe.Buyer
	hasSession  bool
	unexplained int64
}

// bearing returns the sale's bearing. o is its order, or nil.
func (s *sale) bearing(o *Order) bearing {
	state := s.Subscription()
	b := bearing{
		marks:              s.Marks,
		apart:              s.Apart.Source,
		paymentLink:        s.paymentLink(),
		renews:             s.ours() && renews(state),
		referenceOnPayment: s.showsReferenceOnPayment(),
	}
	if state != nil {
		b.ended = state.Ended()
		for _, item := range state.Items {
			b.products += string(productOf(item)) + " "
		}
	}
	if o != nil && o.Fulfilled {
		b.order = orderBearing{id: o.ID, unexplained: s.unexplained()}
	}
	if b.order.id != "" && o.Reference != "" {
		b.order.reference, b.order.status, b.order.refunded = o.Reference, o.Status, o.AmountRefunded
		b.order.buyer, b.order.hasSession = s.buyer(), len(s.Sessions) > 0
	}
	return b
}

// saleWith returns the sale that a Stripe ID belongs to, or nil.
func saleWith(q db.Querier, id stripe.ID) (*sale, error) {
	seq, err := db.Maybe(SaleOf(q, id))
	if seq == nil {
		return nil, db.Wrap(err, "find the sale of %s", id)
	}
	return loadSale(q, *seq)
}

// readBeginning loads the sale that began the subscription which this one continues, if that is known.
func (c *change) readBeginning() (err error) {
	if subscription := c.sale.continues(); subscription != "" {
		c.began, err = saleWith(c.tx, subscription)
	}
	return err
}

// maxTwins is how many of a buyer's newest live subscriptions are compared with each other.
const maxTwins = 20

// findTwins looks for the buyer's other live subscriptions to the same product.
// The newer of two has the alert, unless it has one as a duplicate already.
func (c *change) findTwins() error {
	sub := c.after.subscription
	if sub == nil || !renews(c.sale.Subscription()) {
		return nil
	}
	live, err := db.All(c.tx, SubscriptionFields, SelectSubscriptions+`
		WHERE (customer = ? OR email_key = ? OR client_reference_id = ?) AND +status IN ('active', 'trialing', 'past_due')
		AND sale <> ? ORDER BY +created DESC LIMIT ? + 0`,
		db.Null(sub.Customer), db.Null(Fold(sub.Email)), db.Null(sub.ClientReferenceID), c.sale.seq, maxTwins)
	if err != nil {
		return db.Wrap(err, "list the buyer's subscriptions")
	}
	for _, other := range live {
		switch {
		case other.CancelAt != 0 || !shareProduct(c.sale.Subscription().Items, productsOf(other)):
		case other.Created > sub.Created || other.Created == sub.Created && other.ID > sub.ID:
			c.later = append(c.later, other.Sale)
		case c.original == nil || c.original.seq != other.Sale || c.sale.Owner.Fulfil:
			c.twin = &other
			c.watch(twinKey(other.ID))
		}
	}
	return nil
}

func twinKey(subscription stripe.ID) dependency { return dependency("twin:" + subscription) }

// productOf returns an item's product, or its price if the product is not known.
func productOf(item stripe.Item) stripe.ID { return cmp.Or(item.Product, item.Price) }

func productsOf(sub Subscription) (ids []stripe.ID) {
	for _, item := range sub.Items {
		ids = append(ids, item.Product, item.Price)
	}
	return ids
}

func shareProduct(items []stripe.Item, products []stripe.ID) bool {
	return slices.ContainsFunc(items, func(item stripe.Item) bool {
		return productOf(item) != "" && slices.Contains(products, productOf(item))
	})
}

// tellOthers derives again the sales that this change has a bearing on. It ends,
// because deriving a sale again changes its bearing at most once.
func (c *change) tellOthers() error {
	before, after := c.before.bearing, c.after.bearing
	var changed []dependency
	if c.accepted != "" {
		if err := c.refresh(c.tx, sourceKey(c.accepted), tellNobody); err != nil {
			return err
		}
	}
	left := []Source{before.apart}
	for _, other := range c.sale.absorbed {
		left = append(left, other.Apart.Source)
	}
	for _, source := range left {
		if source == "" || source == after.apart {
			continue
		}
		if err := forgetIfUnused(c.tx, source); err != nil {
			return err
		}
	}
	linkChanged := before.paymentLink != after.paymentLink
	if id := before.order.id; id != "" && (before.order != after.order || linkChanged || before.renews != after.renews) {
		changed = append(changed, orderKey(id))
	}
	subscription := c.sale.Links().Begins
	if subscription == "" {
		return c.refreshAll(c.tx, changed, c.telling)
	}

	if before.marks != after.marks || before.apart != after.apart {
		changed = append(changed, dependency(subscription))
	}
	if before.renews && (!after.renews || before.products != after.products) {
		changed = append(changed, twinKey(subscription))
	}
	if err := c.refreshAll(c.tx, changed, c.telling); err != nil {
		return err
	}
	return c.rederiveAffected()
}

// rederiveAffected derives again the sales that may get an alert from this change
// of a subscription. They do not watch it, because they have had no reason to.
func (c *change) rederiveAffected() error {
	var sales []int64
	before, after := c.before.subscription, c.after.subscription
	if after == nil {
		return nil
	}
	sameBuyer := before != nil && before.Email == after.Email && before.ClientReferenceID == after.ClientReferenceID
	if !sameBuyer || !c.before.bearing.renews || c.before.bearing.products != c.after.bearing.products {
		sales = c.later
	} else if c.telling == tellNobody && len(c.later) > 0 {
		// A rebuild may have come to the newer ones first. Each passes this on to the next.
		sales = c.later[len(c.later)-1:]
	}
	if c.after.bearing.ended && !c.before.bearing.ended {
		var err error
		sales, err = db.All(c.tx, db.Self[int64], `SELECT sale FROM orders WHERE subscription = ? AND fulfilled AND sale <> ?
			ORDER BY created DESC LIMIT 12`, after.ID, c.sale.seq)
		if err != nil {
			return db.Wrap(err, "list the latest orders of %s", after.ID)
		}
	}
	for _, seq := range sales {
		if err := c.rederive(c.tx, seq, c.telling); err != nil {
			return err
		}
	}
	return nil
}
