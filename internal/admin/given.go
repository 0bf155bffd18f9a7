package admin

import (
	"errors"

	"paidonce/internal/benefit/file"
	"paidonce/internal/benefit/license"
	"paidonce/internal/db"
)

// given is the licences and files of an order or a subscription.
type given struct {
	Licenses  []license.License
	Downloads []file.Download
}

func (a *admin) givenBy(q db.Querier, sale int64) (given, error) {
	licenses, licensesErr := a.Licenses.OfSale(q, sale)
	downloads, err := a.Files.Downloads(q, sale)
	return given{licenses, downloads}, errors.Join(licensesErr, err)
}
