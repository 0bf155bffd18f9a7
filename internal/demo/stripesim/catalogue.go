package stripesim

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"time"
)

const (
	defaultAmount   = 2000
	defaultCurrency = "usd"
	maxLookupKeys   = 10
)

// Interval is how often a recurring price is billed.
type Interval string

// The billing intervals.
const (
	Daily   Interval = "day"
	Weekly  Interval = "week"
	Monthly Interval = "month"
	Yearly  Interval = "year"
)

// After returns the end of a billing period that starts at the given Unix time.
func (i Interval) After(start int64) int64 {
	from := time.Unix(start, 0).UTC()
	switch i {
	case Daily:
		return from.AddDate(0, 0, 1).Unix()
	case Weekly:
		return from.AddDate(0, 0, 7).Unix()
	case Yearly:
		return from.AddDate(1, 0, 0).Unix()
	}
	return from.AddDate(0, 1, 0).Unix()
}

// Price is an entry in the catalogue. Empty IDs are generated.
type Price struct {
	ID        string
	LookupKey string
	Nickname  string
	Amount    int64    // For one unit, or for one package.
	Currency  string   // Default: usd.
	Interval  Interval // Empty for a one-time price.
	Metadata  Metadata

	Product         string   // The product's ID. A product that exists keeps its name and metadata.
	Name            string   // The product's name.
	ProductMetadata Metadata // The product's metadata.

	CurrencyOptions map[string]int64 // The amount in other currencies, which a sale's Currency chooses.
	Metered         bool             // Usage is billed after each period: see [Stripe.ReportUsage].
	PackageSize     int64            // Amount buys this many units, and a package that is begun counts whole.
	Tiers           []Tier           // In place of Amount. Each tier prices the units that fall within it.
	Volume          bool             // The tier that the quantity reaches prices every unit.
}

// Tier is one step of a tiered price.
type Tier struct {
	UpTo   int64 // 0 for the last tier.
	Amount int64 // For one unit.
}

type product struct {
	header
	Active            bool       `json:"active"`
	Description       text       `json:"description"`
	Images            []string   `json:"images"`
	MarketingFeatures []struct{} `json:"marketing_features"`
	Metadata          Metadata   `json:"metadata"`
	Name              string     `json:"name"`
	Updated           int64      `json:"updated"`
}

func (p *product) render(view) any { return p }

type price struct {
	header
	Active            bool                  `json:"active"`
	BillingScheme     string                `json:"billing_scheme"`
	Currency          string                `json:"currency"`
	CurrencyOptions   map[string]unitAmount `json:"currency_options,omitzero"`
	LookupKey         text                  `json:"lookup_key"`
	Metadata          Metadata              `json:"metadata"`
	Nickname          text                  `json:"nickname"`
	Product           ref                   `json:"product"`
	Recurring         *recurring            `json:"recurring"`
	Tiers             []tier                `json:"tiers,omitzero"`
	TiersMode         text                  `json:"tiers_mode"`
	TransformQuantity *packaging            `json:"transform_quantity"`
	Type              string                `json:"type"`
	unitAmount

	spec    Price
	product *product
}

// A unitAmount is null in a tiered price.
type unitAmount struct {
	UnitAmount        *int64 `json:"unit_amount"`
	UnitAmountDecimal text   `json:"unit_amount_decimal"`
}

func unitAmountOf(amount int64) unitAmount {
	return unitAmount{UnitAmount: &amount, UnitAmountDecimal: text(strconv.FormatInt(amount, 10))}
}

type tier struct {
	FlatAmount *int64 `json:"flat_amount"`
	unitAmount
	UpTo *int64 `json:"up_to"`
}

type packaging struct {
	DivideBy int64  `json:"divide_by"`
	Round    string `json:"round"`
}

type recurring struct {
	Interval      Interval `json:"interval"`
	IntervalCount int      `json:"interval_count"`
	Meter         text     `json:"meter"`
	UsageType     string   `json:"usage_type"`
}

func (p *price) render(v view) any {
	out := *p
	out.Product = link(v, "product", p.product)
	if v.expands("currency_options") {
		out.CurrencyOptions = map[string]unitAmount{p.Currency: p.unitAmount}
		for currency, amount := range p.spec.CurrencyOptions {
			out.CurrencyOptions[currency] = unitAmountOf(amount)
		}
	}
	if v.expands("tiers") {
		for _, t := range p.spec.Tiers {
			out.Tiers = append(out.Tiers, tier{unitAmount: unitAmountOf(t.Amount), UpTo: nullIfZero(t.UpTo)})
		}
	}
	return &out
}

func (p *price) result() Result { return Result{Price: p.ID, Product: p.product.ID} }

// AddPrice adds a price to the catalogue and returns its ID. It emits no event, as if the price had always been there.
func (s *Stripe) AddPrice(p Price) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.listPrice(p).ID
}

// CreatePrice is AddPrice with the events that announce the price and, if that is new too, its product.
func (s *Stripe) CreatePrice(p Price) Result {
	return s.act(func() Result {
		_, productExists := s.objects[p.Product]
		made := s.listPrice(p)
		if !productExists {
			s.emit("product.created", made.product)
		}
		s.emit("price.created", made)
		return made.result()
	})
}

// MoveLookupKey gives a price a lookup key, and takes the key from the price that had it.
func (s *Stripe) MoveLookupKey(lookupKey, toPriceID string) Result {
	return s.act(func() Result {
		to := get[*price](s, toPriceID)
		for _, p := range s.prices {
			if p != to && p.LookupKey == text(lookupKey) {
				s.update("price.updated", p, func() { p.LookupKey = "" })
			}
		}
		s.update("price.updated", to, func() { to.LookupKey = text(lookupKey) })
		return to.result()
	})
}

// UpdatePrice replaces a price's metadata.
func (s *Stripe) UpdatePrice(priceID string, metadata Metadata) Result {
	return s.act(func() Result {
		p := get[*price](s, priceID)
		s.update("price.updated", p, func() { p.Metadata = maps.Clone(metadata) })
		return p.result()
	})
}

// UpdateProduct replaces a product's name, unless that is empty, and its metadata, unless that is nil.
func (s *Stripe) UpdateProduct(productID, name string, metadata Metadata) Result {
	return s.act(func() Result {
		p := get[*product](s, productID)
		s.update("product.updated", p, func() {
			p.Name, p.Updated = cmp.Or(name, p.Name), s.now()
			if metadata != nil {
				p.Metadata = maps.Clone(metadata)
			}
		})
		return Result{Product: p.ID}
	})
}

// listPrice makes a price that the API's lists show.
func (s *Stripe) listPrice(p Price) *price {
	_, productExists := s.objects[p.Product]
	made := store(s, s.newPrice(p), &s.prices)
	if !productExists {
		store(s, made.product, &s.products)
	}
	return made
}

// newPrice makes a price that can be read by its ID and is in no list, like one that a sale describes inline.
func (s *Stripe) newPrice(p Price) *price {
	made := &price{
		header: s.newHeader("price", "price"), Active: true, BillingScheme: "per_unit",
		Currency: cmp.Or(p.Currency, defaultCurrency), LookupKey: text(p.LookupKey), Metadata: maps.Clone(p.Metadata),
		Nickname: text(p.Nickname), Type: "one_time", unitAmount: unitAmountOf(p.Amount),
		spec: p, product: s.productFor(p),
	}
	made.ID = cmp.Or(p.ID, made.ID)
	if p.Interval != "" {
		made.Type, made.Recurring = "recurring", &recurring{Interval: p.Interval, IntervalCount: 1, UsageType: "licensed"}
	}
	if p.Metered {
		require(p.Interval != "", "a metered price needs an interval")
		made.Recurring.Meter, made.Recurring.UsageType = text(s.newID("mtr")), "metered"
	}
	if p.PackageSize > 0 {
		made.TransformQuantity = &packaging{DivideBy: p.PackageSize, Round: "up"}
	}
	if len(p.Tiers) > 0 {
		made.BillingScheme, made.TiersMode, made.unitAmount = "tiered", "graduated", unitAmount{}
		if p.Volume {
			made.TiersMode = "volume"
		}
	}
	return store(s, made)
}

func (s *Stripe) productFor(p Price) *product {
	if known, ok := s.objects[p.Product].(*product); ok {
		return known
	}
	made := &product{
		header: s.newHeader("prod", "product"), Active: true, Metadata: maps.Clone(p.ProductMetadata),
		Name: cmp.Or(p.Name, "Sample product"), Updated: s.now(),
	}
	made.ID = cmp.Or(p.Product, made.ID)
	return store(s, made)
}

func (s *Stripe) listPrices(c *call) any {
	lookupKeys, productID := c.array("lookup_keys"), c.text("product")
	if len(lookupKeys) > maxLookupKeys {
		c.fail(invalid("", "lookup_keys", "Array lookup_keys exceeded maximum %d allowed elements.", maxLookupKeys))
	}
	active, kind := c.choice("active", "true", "false"), c.choice("type", "one_time", "recurring")
	return datedPage(c, s.prices, func(p *price) bool {
		hasKey := len(lookupKeys) == 0 || slices.Contains(lookupKeys, string(p.LookupKey))
		return hasKey && matches(productID, p.product.ID) && matches(kind, p.Type) && matches(active, "true")
	})
}

func (s *Stripe) listProducts(c *call) any {
	ids, active := c.array("ids"), c.choice("active", "true", "false")
	return datedPage(c, s.products, func(p *product) bool {
		return (len(ids) == 0 || slices.Contains(ids, p.ID)) && matches(active, "true")
	})
}
