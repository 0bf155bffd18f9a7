package ledger

// This file says what an order or a subscription gives. declared.go finds what
// the shop declared, and package benefit keeps what buyers do with it.

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"

	"paidonce/internal/db"
	"paidonce/internal/ledger/declaration"
	"paidonce/internal/outbox"
	"paidonce/internal/stripe"
)

// Benefits are what an order or a subscription gives. One that has ended stays in its list.
type Benefits struct {
	Credits  []Credit  `json:"credits" erase:"keep"`
	Licenses []License `json:"licenses" erase:"keep"`
	Files    []File    `json:"files" erase:"keep"`
}

// IsZero reports whether there are none.
func (b Benefits) IsZero() bool { return len(b.Credits)+len(b.Licenses)+len(b.Files) == 0 }

// BenefitStatus says whether a benefit may be used.
type BenefitStatus string

// The statuses of a benefit.
const (
	BenefitActive BenefitStatus = "active"
	BenefitFrozen BenefitStatus = "frozen" // until a chargeback is decided
	BenefitEnded  BenefitStatus = "ended"  // a subscription's come back if its access does
)

// Standing is whether a benefit may be used, and if not, why.
type Standing struct {
	Status BenefitStatus `json:"status" erase:"keep"`
	Reason Denial        `json:"reason" erase:"keep"`
}

// Active reports whether the benefit may be used.
func (s Standing) Active() bool { return s.Status == BenefitActive }

func standingOf(denial Denial) Standing {
	switch Status(denial) {
	case "":
		return Standing{Status: BenefitActive}
	case Disputed:
		return Standing{BenefitFrozen, denial}
	}
	return Standing{BenefitEnded, denial}
}

// Credit is the credits of one line, or of the whole order.
type Credit struct {
	Unit      declaration.Unit   `json:"unit" erase:"keep"`
	Amount    declaration.Amount `json:"amount"` // after refunds, and whatever has been spent
	Granted   declaration.Amount `json:"amount_granted"`
	ExpiresAt stripe.Time        `json:"expires_at"`
	Price     stripe.ID          `json:"price"` // empty for the whole order's
	Standing
}

// License is the licence of one line, of the whole order, or of a subscription.
type License struct {
	// ID is unique in the shop, and stays the same when the key is replaced.
	ID       string      `json:"id" erase:"keep"`
	Key      string      `json:"key" erase:"keep"`
	Devices  *int64      `json:"devices" erase:"keep"` // nil if unlimited
	Products []stripe.ID `json:"products" erase:"keep"`
	Plans    []string    `json:"plans" erase:"keep"` // the lookup keys and IDs of the prices
	Standing
}

// File is a download.
type File struct {
	Name string      `json:"name" erase:"keep"`
	URL  stripe.Text `json:"url" erase:"keep"` // of a link; empty for a file that the owner uploads
	Standing
}

// Grant is all that one sale gives, as it now is.
type Grant struct {
	Sale     int64
	Order    *Order // nil for a subscription whose first order is not known
	Benefits Benefits
	Erased   bool
	Quiet    bool // it comes from an import or a rebuild, of which nobody is told
}

// benefitFacts is what a sale stores about its benefits.
type benefitFacts struct {
	Declared declared       `json:"declared,omitzero"`
	Waiting  []dependency   `json:"waiting,omitempty"`  // edits that would mend a value
	Replaced map[string]int `json:"replaced,omitempty"` // how often the owner replaced each licence's key

	// Told is a digest of what the app knows was given, and Revision counts how often it has changed.
	Told     string `json:"told,omitzero"`
	Revision int    `json:"revision,omitzero"`
}

// merge keeps what either half of a sale knew. Above all, a key that was replaced stays so.
func (f benefitFacts) merge(other benefitFacts) benefitFacts {
	replaced := map[string]int{}
	maps.Copy(replaced, f.Replaced)
	for id, times := range other.Replaced {
		replaced[id] = max(replaced[id], times)
	}
	return benefitFacts{
		Declared: declared{
			Whole:   beneath(f.Declared.Whole, other.Declared.Whole),
			Prices:  beneath(f.Declared.Prices, other.Declared.Prices),
			Current: beneath(f.Declared.Current, other.Declared.Current),
		},
		Replaced: replaced,
		Told:     cmp.Or(f.Told, other.Told),
		Revision: max(f.Revision, other.Revision),
	}
}

// A source is a line, or the whole order, with what is declared for it.
type source struct {
	values    declaration.Values
	items     []stripe.Item // one, or all of the order's
	price     stripe.ID     // empty for the whole order
	quantity  int64
	recurring bool
	periodEnd stripe.Time
}

// sources returns what is declared for some items. What is declared for the whole order takes the place of the items' own.
func (s *sale) sources(items []stripe.Item, byPrice map[stripe.ID]declaration.Values, subscribed bool) []source {
	whole := s.Benefits.Declared.Whole
	all := []source{{values: whole, items: items, quantity: 1, recurring: subscribed}}
	for _, item := range items {
		values := maps.Clone(byPrice[item.Price])
		if values == nil || item.Proration || item.Amount < 0 {
			continue
		}
		for key, value := range whole {
			delete(values, key)
			if key == declaration.ExpireKey {
				values[key] = value
			}
		}
		line := source{
			values:    values,
			items:     []stripe.Item{item},
			price:     item.Price,
			quantity:  item.Quantity,
			recurring: subscribed && item.Billed != stripe.OneTime,
			periodEnd: item.PeriodEnd,
		}
		if s.listingOf(item.Price).Metered { // Its quantity is past use, and buys nothing.
			delete(values, declaration.CreditsKey)
			line.quantity = 1
		}
		if i := slices.IndexFunc(all, func(other source) bool { return other.price == item.Price }); i >= 0 {
			all[i].quantity += line.quantity
		} else if line.quantity > 0 {
			all = append(all, line)
		}
	}
	return all
}

// orderBenefits returns what a fulfilled order gives by itself, apart from its subscription's licence and files.
func (s *sale) orderBenefits(o *Order) (b Benefits) {
	standing, bill := standingOf(o.Denial()), s.bill(o)
	for _, from := range s.sources(o.Items, s.Benefits.Declared.Prices, o.Subscription != "") {
		if !from.recurring {
			b.addLicense(licenseID(o.ID.stripeID(), from.price), standing, from)
			b.addFiles(standing, from)
		}
		credits, _ := declaration.ParseCredits(from.values[declaration.CreditsKey]) // the owner is alerted to an error
		if credits.Amount == 0 || from.recurring && bill.covers == coversExtra {
			continue
		}
		credit := Credit{
			Unit:      credits.Unit,
			Granted:   credits.Amount.Times(from.quantity),
			ExpiresAt: s.expiry(o, from),
			Price:     from.price,
			Standing:  standing,
		}
		if standing.Status != BenefitEnded {
			credit.Amount = credit.Granted - credit.Granted.Share(o.AmountRefunded, o.Total.Amount)
		}
		b.Credits = append(b.Credits, credit)
	}
	return b
}

// expiry returns when a source's credits end, or zero. What was bought once has no period to end with.
func (s *sale) expiry(o *Order, from source) stripe.Time {
	expiry, _ := declaration.ParseExpiry(from.values[declaration.ExpireKey]) // the owner is alerted to an error
	switch {
	case expiry == declaration.Expiry{}, expiry.WithPeriod && !from.recurring:
		return 0
	case !expiry.WithPeriod:
		return stripe.Time(expiry.After(cmp.Or(o.PaidAt, o.Created).UTC()).Unix())
	}
	end := cmp.Or(from.periodEnd, o.PeriodEnd)
	if state := s.Subscription(); end == 0 && state != nil && !renewed(state) {
		return state.PeriodEnd
	}
	return end
}

func renewed(state *stripe.Subscription) bool { return state.PeriodStart > state.Created }

// subscriptionBenefits returns the licence and files of the subscription that the sale began. They
// start with its first order.paid. One that began before the install has them from its next period.
func (c *change) subscriptionBenefits() (b Benefits) {
	s, o, state := c.sale, c.after.order, c.sale.Subscription()
	fulfilled := o != nil && o.Fulfilled
	carriedOn := c.after.subscription != nil && !c.sinceInstall(state.Created) && c.sinceInstall(state.PeriodStart)
	if s.Links().Begins == "" || !fulfilled && !carriedOn {
		return b
	}
	var sources []source
	var standing Standing
	if state == nil || fulfilled && state.Status == stripe.Incomplete {
		// The order knows of the payment, and the subscription's own event is still on its way.
		sources, standing = s.sources(o.Items, s.Benefits.Declared.Prices, true), standingOf(periodDenial(o))
	} else {
		sources, standing = s.sources(s.catalogued(state.Items), s.Benefits.Declared.Current, true), standingOf(s.Context.Access.Denial)
	}
	sources = slices.DeleteFunc(sources, func(from source) bool { return !from.recurring })
	b.addLicense(licenseID(s.Links().Begins, "subscription"), standing, sources...)
	b.addFiles(standing, sources...)
	return b
}

// licenseID derives from Stripe's IDs, so that a restored database repeats it.
func licenseID(sale, line stripe.ID) string {
	digest := sha256.Sum256([]byte(sale + " " + line))
	return fmt.Sprintf("lic_%x", digest[:12])
}

// addLicense adds one licence for all that some sources declare, if they declare any. It has no key yet.
func (b *Benefits) addLicense(id string, standing Standing, sources ...source) {
	license := License{ID: id, Standing: standing}
	var total declaration.Devices
	for _, from := range sources {
		devices, _ := declaration.ParseDevices(from.values[declaration.LicenseKey]) // the owner is alerted to an error
		if devices == 0 {
			continue
		}
		total += devices.Times(from.quantity)
		for _, item := range from.items {
			license.Products = appendNew(license.Products, item.Product)
			license.Plans = appendNew(appendNew(license.Plans, string(item.Plan)), string(item.Price))
		}
	}
	if total < declaration.Unlimited {
		license.Devices = new(int64(total))
	}
	if total > 0 {
		b.Licenses = append(b.Licenses, license)
	}
}

func (b *Benefits) addFiles(standing Standing, sources ...source) {
	for _, from := range sources {
		files, _ := declaration.ParseFiles(from.values[declaration.FilesKey]) // the owner is alerted to an error
		for _, file := range files {
			b.Files = appendNew(b.Files, File{file.Name, stripe.Text(file.URL), standing})
		}
	}
}

// appendNew appends a value unless it is zero or in the list.
func appendNew[T comparable](list []T, v T) []T {
	var zero T
	if v == zero || slices.Contains(list, v) {
		return list
	}
	return append(list, v)
}

// deriveBenefits puts the benefits on the order and the subscription, once it is known whether the order is fulfilled.
func (c *change) deriveBenefits() error {
	s, o := c.sale, c.after.order
	if s.Benefits.Declared.empty() && s.Benefits.Told == "" {
		return nil
	}
	subscribed := c.subscriptionBenefits()
	var own Benefits
	if o != nil && o.Fulfilled {
		own = s.orderBenefits(o)
	}
	if err := c.deriveKeys(subscribed.Licenses, own.Licenses); err != nil {
		return err
	}
	c.benefits = Benefits{
		Credits:  own.Credits,
		Licenses: slices.Concat(subscribed.Licenses, own.Licenses),
		Files:    slices.Concat(subscribed.Files, own.Files),
	}
	if sub := c.after.subscription; sub != nil {
		sub.Benefits = subscribed
	}
	if o != nil {
		o.Benefits = c.benefits
	}
	if err := c.oweBenefitsNotice(); err != nil {
		return err
	}
	c.oweForBenefits()
	return nil
}

// digest sums up what was given. It leaves out what a refund or a dispute changes, since those have messages of their own.
func (b Benefits) digest() string {
	if b.IsZero() {
		return ""
	}
	h := sha256.New()
	for _, credit := range b.Credits {
		fmt.Fprintln(h, credit.Unit, credit.Granted, credit.ExpiresAt)
	}
	for _, license := range b.Licenses {
		fmt.Fprintln(h, license.Key, orZero(license.Devices))
	}
	for _, file := range b.Files {
		fmt.Fprintln(h, file.Name, file.URL)
	}
	return fmt.Sprintf("%x", h.Sum(nil)[:6])
}

// oweForBenefits owes a message if the sale gives something other than the app was told.
func (c *change) oweForBenefits() {
	facts, o, digest := &c.sale.Benefits, c.after.order, c.benefits.digest()
	c.benefitsEnded = digest == "" && facts.Told != ""
	if digest == facts.Told || c.telling == tellLater {
		return
	}
	facts.Told = digest
	facts.Revision++
	carried := slices.ContainsFunc(c.messages, func(m message) bool {
		return m.kind == outbox.OrderPaid || m.kind == outbox.OrderUpdated
	})
	switch {
	case c.telling == tellNobody:
	case o == nil || !o.Fulfilled: // Only its subscription gives anything.
		c.sale.Notified.Announced.Digest = "benefits" // No subscription has this digest, so it owes subscription.changed.
	case !carried:
		c.oweMessage(outbox.OrderUpdated, fmt.Sprintf("%s_benefits_%d_%s", o.ID.stripeID(), facts.Revision, cmp.Or(digest, "none")))
	}
}

// oweBenefitsNotice owes the buyer a mail if the order gives something that it did not when its receipt was queued.
func (c *change) oweBenefitsNotice() error {
	s, o, digest := c.sale, c.after.order, c.benefits.digest()
	receiptNow := slices.ContainsFunc(c.mails, func(m mail) bool { return m.Kind == outbox.Receipt })
	hadReceipt := s.Notified.Receipt && !receiptNow && slices.Contains(c.Outbox.Mails, outbox.Receipt)
	if o == nil || !hadReceipt || digest == s.Benefits.Told || c.telling.onward() != tellChanges {
		return nil
	}
	before, err := BenefitsOf(c.tx, s.seq)
	if err != nil {
		return err
	}
	had := before.names()
	if slices.ContainsFunc(c.benefits.names(), func(name string) bool { return !slices.Contains(had, name) }) {
		c.oweMail(outbox.BenefitsNotice, fmt.Sprintf("%s_%s", o.ID.stripeID(), digest), 0, 0)
	}
	return nil
}

// names tells the benefits apart. A licence keeps its name when its key is replaced.
func (b Benefits) names() (names []string) {
	for _, credit := range b.Credits {
		names = append(names, "credits "+string(credit.Unit))
	}
	for _, license := range b.Licenses {
		names = append(names, license.ID)
	}
	for _, file := range b.Files {
		names = append(names, fmt.Sprintf("file %s %s", file.Name, file.URL))
	}
	return names
}

// grant hands what the sale gives to the packages that keep rows about it, if it gives anything or did.
func (c *change) grant() error {
	if c.Granted != nil && (!c.benefits.IsZero() || c.benefitsEnded) {
		err := c.Granted(c.tx, Grant{
			Sale:     c.sale.seq,
			Order:    c.after.order,
			Benefits: c.benefits,
			Erased:   c.sale.Owner.Erased,
			Quiet:    c.telling.onward() != tellChanges,
		})
		if err != nil {
			return db.Wrap(err, "grant the benefits of sale %d", c.sale.seq)
		}
	}
	return c.refreshAll(c.tx, c.edited, c.telling.onward())
}

// unreadableDeclarations tells the owner which of the sale's values cannot be read, or returns "".
func (s *sale) unreadableDeclarations() string {
	d := s.Benefits.Declared
	if d.empty() {
		return ""
	}
	var faults []string
	check := func(values declaration.Values, where, remedy string) {
		for _, key := range declaration.Keys {
			if err := declaration.Check(key, values[key]); err != nil {
				value := stripe.Anonymous(stripe.Text(values[key]))
				faults = appendNew(faults, fmt.Sprintf("The value %.80q of %s on %s cannot be read: %v. %s", value, key, where, err, remedy))
			}
		}
	}
	if session := s.session(); session != nil && session.PaymentLink != "" {
		check(d.Whole, "the Payment Link "+string(session.PaymentLink), "Correct it at Stripe, and the order is mended.")
	} else {
		check(d.Whole, "the order's own metadata",
			"Correct it at Stripe and replay the order's event, with a key set, and the order is mended.")
	}
	for _, l := range s.Context.Listings {
		where := fmt.Sprintf("the price %s or its product %s", l.Price, l.Product)
		check(d.Prices[l.Price], where, "Correct it at Stripe, and the order is mended.")
		check(d.Current[l.Price], where, "Correct it at Stripe, and the order is mended.")
	}
	return strings.Join(faults, " ")
}
