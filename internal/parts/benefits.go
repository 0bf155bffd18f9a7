package parts

import (
	"errors"
	"net/http"

	"paidonce/internal/api"
	"paidonce/internal/benefit/credit"
	"paidonce/internal/benefit/file"
	"paidonce/internal/benefit/license"
	"paidonce/internal/db"
	"paidonce/internal/inbox"
	"paidonce/internal/ledger"
)

// granted hands what a sale gives to each package that keeps rows about that.
func (p *Parts) granted(tx *db.Tx, g ledger.Grant) error {
	return errors.Join(p.Credits.Grant(tx, g), license.Grant(tx, g), p.Files.Grant(tx, g))
}

// joined moves the rows about a sale to the one that it has become part of.
func joined(tx *db.Tx, from, to int64) error {
	return errors.Join(inbox.Move(tx, from, to), credit.Move(tx, from, to), license.Move(tx, from, to), file.Move(tx, from, to))
}

// Licenses returns the shop's licences.
func (p *Parts) Licenses() license.Registry { return license.Registry{DB: p.DB, Ledger: p.Ledger} }

// LicenseAPI returns the handler of everything under /licenses/.
func (p *Parts) LicenseAPI() http.Handler { return api.Licenses(p.Licenses(), p.Config.OnFly, p.Log) }
