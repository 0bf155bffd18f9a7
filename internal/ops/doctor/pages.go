package doctor

import (
	"paidonce/internal/config"
	"paidonce/internal/db"
	"paidonce/internal/ledger"
	"paidonce/internal/shop"
)

// checkPages finds a live shop whose buyers have pages that nothing can link to.
func checkPages(q db.Querier, c *config.Config, state shop.State) ([]Finding, error) {
	if state.Mode != shop.Live || c.PublicURL != "" {
		return nil, nil
	}
	upgraded, err := db.Value[bool](q, `SELECT EXISTS (SELECT 1 FROM sqlite_schema WHERE name = 'benefits_declared')`)
	if !upgraded {
		return nil, err
	}
	pages, err := ledger.NewPages(q, c)
	if err != nil {
		return nil, err
	}
	on, err := pages.On(q)
	if !on {
		return nil, err
	}
	return []Finding{Settings.problem("Receipts and callbacks cannot link to the buyer's page.",
		"Set PAIDONCE_PUBLIC_URL to where buyers reach this server, or set PAIDONCE_BUYER_PAGES=off.")}, nil
}
