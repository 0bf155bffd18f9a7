package ledger

// The catalogue remembers prices and products from every payload and read, so
// that an item has one plan and a readable name wherever it appears.

import (
	"cmp"
	"maps"
	"reflect"
	"regexp"
	"slices"

	"paidonce/internal/db"
	"paidonce/internal/ledger/declaration"
	"paidonce/internal/stripe"
)

// knownPrice is all that is known of a price. Its JSON is stored.
type knownPrice struct {
	stripe.Price `json:",embed"` // its newest state

	// Whole is set once the price itself has been seen, and not only an item or a plan that names it.
	Whole bool `json:"whole,omitzero"`

	// Declares is set once it has been seen to declare a benefit. Only then is its metadata's history read.
	Declares bool `json:"declares,omitzero"`

	// Plan is the earliest lookup key that it was seen with. A shop raises a price by moving
	// its key to a new one, and those who subscribe to the old one must keep their plan.
	Plan      stripe.Text `json:"plan,omitzero"`
	PlanMicro int64       `json:"plan_us,omitzero"`
}

// knownProduct is the newest state of a product. Its JSON is stored.
type knownProduct struct {
	stripe.Product `json:",embed"`

	// Whole is set once the product itself has been seen. Until then its name comes from a line's description.
	Whole bool `json:"whole,omitzero"`

	Declares bool `json:"declares,omitzero"` // as for a price
}

func loadPrice(q db.Querier, id stripe.ID) (knownPrice, error) {
	return loadFacts[knownPrice](q, `SELECT facts FROM prices WHERE id = ?`, id)
}

func loadProduct(q db.Querier, id stripe.ID) (knownProduct, error) {
	return loadFacts[knownProduct](q, `SELECT facts FROM products WHERE id = ?`, id)
}

// loadFacts returns the zero value for something that is not known.
func loadFacts[T any](q db.Querier, query string, id stripe.ID) (facts T, err error) {
	if id == "" {
		return facts, nil
	}
	found, err := db.Maybe(db.One(q, func(v *T) []any { return []any{db.JSON{V: v}} }, query, id))
	if found != nil {
		facts = *found
	}
	return facts, db.Wrap(err, "read %s from the catalogue", id)
}

// pricesIn returns the prices that came with some objects. An item shows its price's
// lookup key too, and is all that is left of the price in a sale that is stored.
func pricesIn(objects *stripe.Objects) []knownPrice {
	var prices []knownPrice
	for _, p := range objects.Related.Prices {
		seen := knownPrice{Price: *p, Whole: !p.FromPlan, Plan: p.LookupKey, PlanMicro: p.AsOf.Micro}
		if p.FormerLookupKey != "" {
			seen.Plan, seen.PlanMicro = p.FormerLookupKey, p.AsOf.Micro-1
		}
		prices = append(prices, seen)
	}
	for _, object := range objects.All() {
		for _, item := range object.Items {
			prices = append(prices, keyOf(item, object.AsOf.Micro)...)
		}
	}
	return prices
}

// keyOf returns an item's price if the item shows a lookup key.
func keyOf(item stripe.Item, micro int64) []knownPrice {
	if item.Price == "" || item.Plan == "" || item.Plan == stripe.Text(item.Price) {
		return nil
	}
	return []knownPrice{{Price: stripe.Price{ID: item.Price, Product: item.Product}, Plan: item.Plan, PlanMicro: micro}}
}

// merge returns what is known of a price after another sighting, in whatever order they come.
func (p knownPrice) merge(seen knownPrice) knownPrice {
	merged := p
	if p.ID == "" || supersedes(seen.Whole, seen.AsOf, p.Whole, p.AsOf) {
		merged.Price, merged.Whole = seen.Price, seen.Whole
	}
	merged.Declares = p.Declares || declaration.In(seen.Metadata) != nil
	// Only a read has the other currencies, so a newer payload does not take them away.
	if len(merged.Options) == 0 {
		merged.Options = maps.Clone(p.Options)
	}
	if len(merged.Options) == 0 {
		merged.Options = seen.Options
	}
	if seen.Plan != "" && (p.Plan == "" || seen.PlanMicro < p.PlanMicro) {
		merged.Plan, merged.PlanMicro = seen.Plan, seen.PlanMicro
	}
	return merged
}

// supersedes reports whether a state replaces the known one. The whole object beats any glimpse of it.
func supersedes(whole bool, asOf stripe.Stamp, knownWhole bool, known stripe.Stamp) bool {
	if whole != knownWhole {
		return whole
	}
	return asOf.Micro >= known.Micro
}

func rememberPrice(tx *db.Tx, seen knownPrice) (changed []dependency, err error) {
	old, err := loadPrice(tx, seen.ID)
	if err != nil {
		return nil, err
	}
	p := old.merge(seen)
	if reflect.DeepEqual(p, old) && !seen.Whole {
		return nil, nil
	}
	err = tx.Exec(`INSERT INTO prices (id, facts) VALUES (?, ?) ON CONFLICT DO UPDATE SET facts = excluded.facts`,
		p.ID, db.JSON{V: p})
	if err != nil {
		return nil, db.Wrap(err, "remember price %s", p.ID)
	}
	if p.Plan != old.Plan || p.Whole != old.Whole || p.Billed != old.Billed || !maps.Equal(p.Options, old.Options) {
		changed = append(changed, dependency(p.ID))
	}
	if !seen.Whole {
		return changed, nil
	}
	edited, err := rememberEdit(tx, p.ID, p.Declares, edit{seen.AsOf.Time(), seen.Metadata}, edit{p.AsOf.Time(), p.Metadata})
	return append(changed, edited...), err
}

// productInLine finds the product's name in the description that Stripe writes for a subscription's
// line on an invoice, such as "Team (at $25.00 / month)" or "Trial period for Team".
var productInLine = regexp.MustCompile(
	`^(?:(?:Trial period|Free trial) for (?:\d+ [^×]*× )?(.+)|(?:\d+ [^×]*× )?(.+) \([^()]+ / [^()]+\))$`)

// productsIn returns the products that came with some objects. A subscription's payload does not
// name its products, so without a key their names come from the lines that bill it.
func productsIn(objects *stripe.Objects) []knownProduct {
	var products []knownProduct
	for _, p := range objects.Related.Products {
		products = append(products, knownProduct{Product: *p, Whole: true})
	}
	glimpse := func(id stripe.ID, name stripe.Text, asOf stripe.Stamp) {
		if id != "" && name != "" && name == stripe.Anonymous(name) {
			products = append(products, knownProduct{Product: stripe.Product{ID: id, AsOf: asOf, Name: name}})
		}
	}
	for _, invoice := range objects.Invoices {
		for _, item := range invoice.Items {
			match := productInLine.FindStringSubmatch(string(item.Description))
			if match != nil && invoice.Subscription != "" && !item.Proration {
				glimpse(item.Product, stripe.Text(match[1]+match[2]), invoice.AsOf)
			}
		}
	}
	return products
}

func rememberProduct(tx *db.Tx, seen knownProduct) (changed []dependency, err error) {
	old, err := loadProduct(tx, seen.ID)
	if err != nil {
		return nil, err
	}
	p := old
	if supersedes(seen.Whole, seen.AsOf, old.Whole, old.AsOf) {
		p = seen
	}
	p.Declares = old.Declares || declaration.In(seen.Metadata) != nil
	if !reflect.DeepEqual(p, old) {
		err := tx.Exec(`INSERT INTO products (id, facts) VALUES (?, ?) ON CONFLICT DO UPDATE SET facts = excluded.facts`,
			p.ID, db.JSON{V: p})
		if err != nil {
			return nil, db.Wrap(err, "remember product %s", p.ID)
		}
	}
	if p.Name != old.Name {
		changed = append(changed, dependency(p.ID))
	}
	if !seen.Whole {
		return changed, nil
	}
	// A product that is read for the first time has been so since its last edit. That
	// completes the orders which were paid while it could not be read.
	since := seen.AsOf.Time()
	if !old.Whole && seen.AsOf.Fetched && seen.Updated != 0 {
		since = min(since, seen.Updated)
	}
	edited, err := rememberEdit(tx, p.ID, p.Declares, edit{since, seen.Metadata}, edit{p.AsOf.Time(), p.Metadata})
	return append(changed, edited...), err
}

// rememberEdit records a sighting of a price's or product's metadata. If that alters
// its declarations, it returns what the sales depend on that the edit may reach.
func rememberEdit(tx *db.Tx, id stripe.ID, declares bool, seen, newest edit) (edited []dependency, err error) {
	if declares {
		if edited, err = noteDeclarations(tx, id, seen); err != nil {
			return nil, err
		}
	}
	return edited, rememberMetadata(tx, id, seen, newest)
}

// An edit is a price's or product's metadata as it was seen at a time.
type edit struct {
	since    stripe.Time
	metadata stripe.Metadata
}

// rememberMetadata records each sighting that differs from the one before it. The
// newest state is given last, since a late sighting may have come in between it and its like.
func rememberMetadata(tx *db.Tx, id stripe.ID, sightings ...edit) error {
	for _, seen := range sightings {
		known, err := editAt(tx, id, seen.since)
		if err != nil {
			return err
		}
		if known != nil && known.since <= seen.since && maps.Equal(known.metadata, seen.metadata) {
			continue
		}
		if err := storeEdit(tx, id, seen); err != nil {
			return err
		}
	}
	return nil
}

func storeEdit(tx *db.Tx, id stripe.ID, e edit) error {
	err := tx.Exec(`INSERT INTO catalogue_metadata (id, since, metadata) VALUES (?, ?, ?)
		ON CONFLICT DO UPDATE SET metadata = excluded.metadata`, id, e.since, db.JSON{V: e.metadata})
	return db.Wrap(err, "remember the metadata of %s", id)
}

// editAt returns the latest edit up to a time, else the earliest, else nil.
func editAt(q db.Querier, id stripe.ID, at stripe.Time) (*edit, error) {
	e, err := db.Maybe(db.One(q, func(e *edit) []any { return []any{&e.since, db.JSON{V: &e.metadata}} },
		`SELECT since, metadata FROM catalogue_metadata WHERE id = ?1 ORDER BY since > ?2, abs(since - ?2) LIMIT 1`, id, at))
	return e, db.Wrap(err, "read the metadata of %s", id)
}

// eraseFromCatalogue forgets the prices' and products' texts that quote a mail address. A shop
// that makes a product for each checkout may well name it after the buyer.
func eraseFromCatalogue(tx *db.Tx, email string) error {
	for _, query := range []string{
		`UPDATE prices SET facts = json_remove(facts, '$.nickname', '$.metadata') WHERE instr(lower(facts), ?)`,
		`UPDATE products SET facts = json_remove(facts, '$.name', '$.metadata') WHERE instr(lower(facts), ?)`,
		`UPDATE catalogue_metadata SET metadata = (SELECT json_group_object(key, value) FROM json_each(metadata)
			WHERE NOT instr(lower(value), ?1)) WHERE instr(lower(metadata), ?1)`,
	} {
		if err := tx.Exec(query, Fold(email)); err != nil {
			return db.Wrap(err, "erase an address from the catalogue")
		}
	}
	return nil
}

// PricesWithKey returns the prices that had a lookup key when they were last seen. That
// differs from their plan if the shop has renamed the key.
func PricesWithKey(q db.Querier, key string) ([]stripe.ID, error) {
	prices, err := db.All(q, db.Self[stripe.ID], `SELECT id FROM prices WHERE facts ->> 'lookup_key' = ?`, key)
	return prices, db.Wrap(err, "find the prices with a lookup key")
}

// Uncatalogued returns the prices and products of some objects' items that are worth reading
// from Stripe, because neither the catalogue nor the objects themselves say enough about them.
func Uncatalogued(q db.Querier, objects *stripe.Objects) (prices, products []stripe.ID, err error) {
	related := objects.Related
	for _, item := range itemsIn(objects) {
		price, err := loadPrice(q, item.Price)
		if err != nil {
			return nil, nil, err
		}
		for _, seen := range pricesIn(&stripe.Objects{Related: related}) {
			if seen.ID == item.Price {
				price = price.merge(seen)
			}
		}
		lacksOptions := item.AmountUnknown && len(price.Options) == 0 && price.UnitAmount != nil && !price.Metered
		if item.Price != "" && (!price.Whole || lacksOptions) {
			prices = append(prices, item.Price)
		}

		id := cmp.Or(item.Product, price.Product)
		product, err := loadProduct(q, id)
		if err != nil {
			return nil, nil, err
		}
		cameAlong := slices.ContainsFunc(related.Products, func(p *stripe.Product) bool { return p.ID == id })
		if id != "" && !product.Whole && !cameAlong {
			products = append(products, id)
		}
	}
	slices.Sort(prices)
	slices.Sort(products)
	return slices.Compact(prices), slices.Compact(products), nil
}

func itemsIn(objects *stripe.Objects) (items []stripe.Item) {
	for _, object := range objects.All() {
		items = append(items, object.Items...)
	}
	return items
}
