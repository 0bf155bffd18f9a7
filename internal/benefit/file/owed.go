package file

// This file tells the owner of a file that a buyer may download and that is not there.

import (
	"fmt"
	"slices"

	"paidonce/internal/db"
	"paidonce/internal/ledger"
	"paidonce/internal/outbox/alert"
)

// Grant records which files a sale's buyer may now download.
func (s *Store) Grant(tx *db.Tx, g ledger.Grant) error {
	keys, err := db.All(tx, db.Self[string], `DELETE FROM files_owed WHERE sale = ? RETURNING name_key`, g.Sale)
	if err != nil {
		return db.Wrap(err, "forget the files that were owed")
	}
	for _, f := range g.Benefits.Files {
		if f.URL != "" || !f.Active() {
			continue
		}
		key := keyOf(f.Name)
		err := tx.Exec(`INSERT INTO files_owed (name_key, sale, name) VALUES (?, ?, ?) ON CONFLICT DO NOTHING`,
			key, g.Sale, f.Name)
		if err != nil {
			return db.Wrap(err, "record that %q is owed", f.Name)
		}
		keys = append(keys, key)
	}
	slices.Sort(keys)
	for _, key := range slices.Compact(keys) {
		if err := s.review(tx, key); err != nil {
			return err
		}
	}
	return nil
}

// Move gives one sale's files to another.
func Move(tx *db.Tx, from, to int64) error {
	err := tx.Exec(`UPDATE OR REPLACE files_owed SET sale = ? WHERE sale = ?`, to, from)
	return db.Wrap(err, "move the files of sale %d", from)
}

// review raises or ends the alert about a file.
func (s *Store) review(tx *db.Tx, key string) error {
	name, err := db.Value[string](tx, `SELECT CASE
		WHEN EXISTS (SELECT 1 FROM file_versions WHERE current AND name_key = ?1) THEN ''
		ELSE coalesce((SELECT name FROM files_owed WHERE name_key = ?1 LIMIT 1), '') END`, key)
	if err != nil {
		return db.Wrap(err, "check whether %q is missing", key)
	}
	if name == "" {
		return alert.End(tx, alert.FileMissing.For(key))
	}
	return s.alerts.Raise(tx, alert.Alert{
		Kind:  alert.FileMissing,
		About: key,
		Text: fmt.Sprintf("A buyer has paid for “%s”, and no file of that name has been uploaded. "+
			"Upload it on the admin's Files page, and everyone who has bought it can download it.", name),
		ShowAt: tx.Now,
		MailAt: tx.Now,
	})
}

// Missing returns the names of the files that are owed and have not been uploaded, up to db.MaxLimit.
func Missing(q db.Querier) ([]string, error) {
	// This steps from one name to the next, and so does not read a row for each sale.
	names, err := db.All(q, db.Self[string], `
		WITH RECURSIVE owed (key) AS (
			SELECT min(name_key) FROM files_owed
			UNION ALL
			SELECT (SELECT min(name_key) FROM files_owed WHERE name_key > key) FROM owed WHERE key IS NOT NULL)
		SELECT (SELECT name FROM files_owed WHERE name_key = key LIMIT 1) FROM owed
		WHERE key IS NOT NULL AND NOT EXISTS (SELECT 1 FROM file_versions WHERE current AND name_key = key)
		LIMIT ?`, db.MaxLimit)
	return names, db.Wrap(err, "list the missing files")
}
