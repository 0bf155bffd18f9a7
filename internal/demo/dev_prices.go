package demo

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"paidonce/internal/demo/stripesim"
	"paidonce/internal/money"
)

// maxPricesFile is far above what 1,000 prices take as Stripe lists them.
const maxPricesFile = 8 << 20

// samplePrices are what dev sells when it is given no prices.
var samplePrices = []stripesim.Price{
	{LookupKey: "mug", Name: "Mug", Amount: 2000},
	{LookupKey: "pro_monthly", Name: "Pro", Amount: 900, Interval: stripesim.Monthly},
	{LookupKey: "ten_hours", Name: "Ten lessons", Amount: 30000, Metadata: stripesim.Metadata{"paidonce_credits": "10 hours"}},
	{LookupKey: "app_license", Name: "Desktop app", Amount: 4900, Metadata: stripesim.Metadata{"paidonce_license": "3"}},
}

// listedPrice is a price in Stripe's own shape. Its other fields are ignored.
type listedPrice struct {
	ID         string             `json:"id"`
	LookupKey  string             `json:"lookup_key"`
	Nickname   string             `json:"nickname"`
	UnitAmount *int64             `json:"unit_amount"`
	Currency   string             `json:"currency"`
	Metadata   stripesim.Metadata `json:"metadata"`
	Product    listedProduct      `json:"product"`
	Recurring  *struct {
		Interval      stripesim.Interval `json:"interval"`
		IntervalCount int                `json:"interval_count"`
		UsageType     string             `json:"usage_type"`
	} `json:"recurring"`
}

// listedProduct is a product, or only its ID.
type listedProduct struct {
	ID       string             `json:"id"`
	Name     string             `json:"name"`
	Metadata stripesim.Metadata `json:"metadata"`
}

func (p *listedProduct) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	if dec.PeekKind() == '"' {
		return json.UnmarshalDecode(dec, &p.ID)
	}
	type fields listedProduct
	return json.UnmarshalDecode(dec, (*fields)(p))
}

// loadPrices reads a file that holds an array of prices, or one of Stripe's lists of them.
func loadPrices(path string) ([]stripesim.Price, error) {
	if path == "" {
		return slices.Clone(samplePrices), nil
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	dec := jsontext.NewDecoder(transform.NewReader(io.LimitReader(file, maxPricesFile), unicode.BOMOverride(transform.Nop)))
	var list struct {
		Data []listedPrice `json:"data"`
	}
	if dec.PeekKind() == '[' {
		err = json.UnmarshalDecode(dec, &list.Data)
	} else {
		err = json.UnmarshalDecode(dec, &list)
	}
	if err != nil {
		return nil, fmt.Errorf("%s is not a JSON list of prices of at most %d MiB: %w", path, maxPricesFile>>20, err)
	}
	if len(list.Data) == 0 {
		return nil, fmt.Errorf(`%s holds no prices. Write them like [{"lookup_key": "mug", "unit_amount": 2000, "currency": "usd"}]`, path)
	}

	var prices []stripesim.Price
	taken := map[string]bool{}
	for i, listed := range list.Data {
		p, err := listed.simulated()
		if err == nil && (taken[p.ID] || taken[p.LookupKey]) {
			err = errors.New("has the id or lookup_key of an earlier one")
		}
		if err != nil {
			return nil, fmt.Errorf("price %d of %s %w", i+1, path, err)
		}
		taken[p.ID], taken[p.LookupKey] = true, true
		delete(taken, "")
		prices = append(prices, p)
	}
	return prices, nil
}

func (p listedPrice) simulated() (stripesim.Price, error) {
	tidy := func(word string) string { return strings.ToLower(strings.TrimSpace(word)) }
	currency := cmp.Or(tidy(p.Currency), "usd")
	switch {
	case p.UnitAmount == nil || *p.UnitAmount < 0 || *p.UnitAmount > 99_999_999:
		return stripesim.Price{}, errors.New("needs a unit_amount in minor units, such as 2000 for $20. Tiered prices cannot be loaded")
	case len(currency) != 3:
		return stripesim.Price{}, errors.New("needs a currency of three letters, such as usd")
	}
	price := stripesim.Price{
		ID:              strings.TrimSpace(p.ID),
		LookupKey:       strings.TrimSpace(p.LookupKey),
		Nickname:        p.Nickname,
		Amount:          *p.UnitAmount,
		Currency:        currency,
		Metadata:        p.Metadata,
		Product:         p.Product.ID,
		Name:            cmp.Or(p.Product.Name, p.Nickname, p.LookupKey, p.ID),
		ProductMetadata: p.Product.Metadata,
	}
	if r := p.Recurring; r != nil {
		price.Interval, price.Metered = stripesim.Interval(tidy(string(r.Interval))), tidy(r.UsageType) == "metered"
		intervals := []stripesim.Interval{stripesim.Daily, stripesim.Weekly, stripesim.Monthly, stripesim.Yearly}
		if !slices.Contains(intervals, price.Interval) || r.IntervalCount > 1 {
			return stripesim.Price{}, errors.New("must recur every one day, week, month or year")
		}
	}
	return price, nil
}

func describePrice(p stripesim.Price) string {
	amount := money.Currency(cmp.Or(p.Currency, "usd")).Of(p.Amount).String()
	if p.Interval != "" {
		return amount + " a " + string(p.Interval)
	}
	return amount
}
