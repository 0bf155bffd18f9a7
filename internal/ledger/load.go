package ledger

import (
	"errors"

	"paidonce/internal/db"
	"paidonce/internal/stripe"
)

func loadSale(q db.Querier, seq int64) (*sale, error) {
	s, err := db.One(q, func(s *sale) []any { return []any{&s.seq, db.JSON{V: s}} }, `SELECT seq, facts FROM sales WHERE seq = ?`, seq)
	return &s, db.Wrap(err, "read sale %d", seq)
}

// SaleOf returns the seq of the sale that any Stripe ID belongs to, or db.ErrNotFound.
func SaleOf(q db.Querier, id stripe.ID) (int64, error) {
	return db.Value[int64](q, `SELECT sale FROM sale_ids WHERE id = ?`, string(id))
}

// Stored returns the stored states of the sale that a Stripe ID belongs to. There may be none.
func Stored(q db.Querier, id stripe.ID) (*stripe.Objects, error) {
	s, err := db.Value[string](q, `SELECT facts FROM sale_ids JOIN sales ON seq = sale WHERE id = ?`, string(id))
	objects := new(stripe.Objects)
	if errors.Is(err, db.ErrNotFound) {
		return objects, nil
	} else if err != nil {
		return nil, err
	}
	return objects, db.JSON{V: objects}.Scan(s)
}

// ObjectsOf returns the stored states of a sale, or db.ErrNotFound.
func ObjectsOf(q db.Querier, seq int64) (*stripe.Objects, error) {
	s, err := loadSale(q, seq)
	return &s.Objects, err
}

// Surviving returns the seq of a sale, or of the sale that it has since been joined to.
func Surviving(q db.Querier, seq int64) (int64, error) {
	for {
		joined, err := db.Value[int64](q, `SELECT coalesce(facts ->> 'joined', 0) FROM sales WHERE seq = ?`, seq)
		if err != nil || joined == 0 {
			return seq, db.Wrap(err, "read sale %d", seq)
		}
		seq = joined
	}
}
