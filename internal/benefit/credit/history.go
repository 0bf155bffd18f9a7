package credit

import (
	"math"

	"paidonce/internal/db"
	"paidonce/internal/ledger"
)

// Lots returns a buyer's newest lots, whatever is left of them.
func Lots(q db.Querier, buyer ledger.Party) (db.List[Lot], error) {
	where, err := lotsOf(buyer)
	if err != nil {
		return db.List[Lot]{}, err
	}
	lots, err := db.Paged(q, lotFields, selectLots, where, "+seq DESC", db.Page{})
	return lots, db.Wrap(err, "list the buyer's lots")
}

// Spends returns a page of the spends that drew on a buyer's lots, newest first, or db.ErrNotFound if page.After names none.
func Spends(q db.Querier, buyer ledger.Party, page db.Page) (db.List[Spend], error) {
	where, err := lotsOf(buyer)
	if err != nil {
		return db.List[Spend]{}, err
	}
	last := Spend{Seq: math.MaxInt64}
	if page.After != "" {
		if last, err = GetSpend(q, page.After); err != nil {
			return db.List[Spend]{}, err
		}
	}
	limit := page.Limit
	if limit <= 0 || limit > db.MaxLimit {
		limit = db.MaxLimit
	}
	// Only a page of each lot's draws is read, however many it has.
	spends, err := readSpends(q, `WHERE seq IN (SELECT value FROM lots, json_each((SELECT json_group_array(spend) FROM (
			SELECT spend FROM draws WHERE lot = lots.seq AND spend < ? ORDER BY spend DESC LIMIT ?)))`+where.String()+`)
		ORDER BY seq DESC LIMIT ?`, append(append([]any{last.Seq, limit + 1}, where.Args...), limit+1)...)
	return db.List[Spend]{Data: spends[:min(limit, len(spends))], HasMore: len(spends) > limit}, err
}
