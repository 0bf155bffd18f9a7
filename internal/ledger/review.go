package ledger

import "paidonce/internal/db"

// Review derives a sale again as it stands, which resolves those of its open alerts that no longer apply.
func (l *Ledger) Review(tx *db.Tx, seq int64) error {
	c, err := l.reopen(tx, seq, tellChanges)
	if err != nil {
		return err
	}
	return c.commit()
}
