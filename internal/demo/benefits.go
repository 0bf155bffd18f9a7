package demo

import (
	"context"
	"fmt"
	"strings"

	"paidonce/internal/db"
	"paidonce/internal/ledger"
)

// The file that the demo's shop sells.
const (
	guideFile = "brewing-guide.txt"
	guideText = "Sencha: 4 g of leaves, 200 ml of water at 70 °C, and one minute.\n"
)

func (s *stage) uploadGuide(ctx context.Context) error {
	_, _, err := s.server.Files.Upload(ctx, guideFile, strings.NewReader(guideText))
	return err
}

// readBenefitsOrder returns the order that gives one of each kind of benefit, with the address of its page.
func (s *stage) readBenefitsOrder(ctx context.Context) (ledger.Order, error) {
	o, err := s.server.Ledger.Pages.GetOrder(s.server.DB.Read(ctx), ledger.OrderID(s.benefitsSession))
	return o, db.Wrap(err, "read the order with benefits")
}

func describeBenefits(given ledger.Benefits) string {
	var b strings.Builder
	for _, file := range given.Files {
		fmt.Fprintf(&b, "  Download     %s\n", file.Name)
	}
	for _, license := range given.Licenses {
		fmt.Fprintf(&b, "  Licence key  %s\n", license.Key)
	}
	for _, credit := range given.Credits {
		fmt.Fprintf(&b, "  Credits      %s\n", credit.Unit.Of(credit.Amount))
	}
	return b.String()
}
