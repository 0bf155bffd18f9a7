package stripe

// A portionWire is one discount, billing credit or tax on an invoice, a line or a credit note.
type portionWire struct {
	Amount      int64  `json:"amount"`
	Inclusive   bool   `json:"inclusive"`    // before basil
	TaxBehavior string `json:"tax_behavior"` // from basil
}

func sumOf(portions []portionWire) (total int64) {
	for _, portion := range portions {
		total += portion.Amount
	}
	return total
}

// taxesOf adds up the taxes in whichever list an API version has.
func taxesOf(fromBasil, beforeBasil []portionWire) (all, included int64) {
	taxes := fromBasil
	if len(taxes) == 0 {
		taxes = beforeBasil
	}
	for _, tax := range taxes {
		if tax.Inclusive || tax.TaxBehavior == "inclusive" {
			included += tax.Amount
		}
	}
	return sumOf(taxes), included
}

// added is what the listed prices are raised by after the discount.
func (b *Breakdown) added() int64 { return b.Shipping + b.Tax - b.TaxIncluded }

// checkoutBreakdown completes the breakdown of a session or of one of its lines.
// Neither says whether its tax is inclusive, so that is told from the total.
func checkoutBreakdown(subtotal *int64, b Breakdown) *Breakdown {
	if subtotal == nil && b == (Breakdown{Total: b.Total}) {
		return nil
	}
	if subtotal != nil {
		excess := *subtotal - b.Discount + b.added() - b.Total
		b.TaxIncluded = max(0, min(excess, b.Tax))
	}
	b.Subtotal = b.Total + b.Discount - b.added()
	return &b
}
