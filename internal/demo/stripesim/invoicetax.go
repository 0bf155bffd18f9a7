package stripesim

import "strings"

const taxRateID = "txr_simulated"

// A tax is one of an invoice's, a line's or a credit note's taxes from basil.
type tax struct {
	Amount           int64          `json:"amount"`
	TaxBehavior      string         `json:"tax_behavior"`
	TaxRateDetails   taxRateDetails `json:"tax_rate_details"`
	TaxabilityReason string         `json:"taxability_reason"`
	TaxableAmount    int64          `json:"taxable_amount"`
	Type             string         `json:"type"`
}

type taxRateDetails struct {
	TaxRate string `json:"tax_rate"`
}

// A legacyTax is the same before basil.
type legacyTax struct {
	Amount           int64  `json:"amount"`
	Inclusive        bool   `json:"inclusive"`
	TaxRate          string `json:"tax_rate"`
	TaxabilityReason string `json:"taxability_reason"`
	TaxableAmount    int64  `json:"taxable_amount"`
}

type discountAmount struct {
	Amount   int64  `json:"amount"`
	Discount string `json:"discount"`
}

func (in *invoice) taxes(amount, taxable int64) []tax {
	if in.bill.extras.TaxPercent == 0 {
		return nil
	}
	behavior := "exclusive"
	if in.bill.extras.TaxInclusive {
		behavior = "inclusive"
	}
	return []tax{{
		Amount: amount, TaxBehavior: behavior, TaxRateDetails: taxRateDetails{taxRateID},
		TaxabilityReason: "standard_rated", TaxableAmount: taxable, Type: "tax_rate_details",
	}}
}

func (in *invoice) legacyTaxes(amount, taxable int64) (out []legacyTax) {
	for _, t := range in.taxes(amount, taxable) {
		out = append(out, legacyTax{t.Amount, in.bill.extras.TaxInclusive, taxRateID, t.TaxabilityReason, t.TaxableAmount})
	}
	return out
}

func (in *invoice) discountID() string { return "di" + strings.TrimPrefix(in.ID, "in") }

func (in *invoice) itemDiscountID() string { return in.discountID() + "Item" }

// discountAmounts lists an item's own discount apart from its share of the invoice's.
func (in *invoice) discountAmounts(row billRow) (out []discountAmount) {
	if row.itemDiscount > 0 {
		out = append(out, discountAmount{Amount: row.itemDiscount, Discount: in.itemDiscountID()})
	}
	if in.bill.extras.Discount > 0 {
		out = append(out, discountAmount{Amount: row.discount - row.itemDiscount, Discount: in.discountID()})
	}
	return out
}
