package ledger

// Source names another app that sells through the same Stripe account. It is a
// Connect application's ID, WooCommerce's site_url, or an entry of PAIDONCE_IGNORE.
type Source string

// apart says why a sale is kept apart from the shop's own. It is zero for a sale that is ours.
type apart struct {
	Source Source `json:"source"`
}

// ours reports whether the sale is this shop's. Nothing is derived from another app's.
func (s *sale) ours() bool { return s.Apart.Source == "" }
