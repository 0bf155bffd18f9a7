package mail

import (
	"fmt"

	"paidonce/internal/ledger"
	"paidonce/internal/text"
)

// benefit is one thing that an order gives, in a receipt's words.
type benefit struct {
	Label  string // Credits, Licence key or Download
	Value  string
	Detail string // such as "for 3 devices"; may be empty
	URL    string // of a download that is a link
}

// describeBenefits leaves out what has ended or is frozen.
func describeBenefits(b ledger.Benefits) (all []benefit) {
	for _, credit := range b.Credits {
		if !credit.Active() {
			continue
		}
		d := benefit{Label: "Credits", Value: credit.Unit.Of(credit.Amount)}
		if credit.ExpiresAt != 0 {
			d.Detail = "to use by " + date(credit.ExpiresAt)
		}
		all = append(all, d)
	}
	for _, license := range b.Licenses {
		if license.Active() {
			all = append(all, benefit{Label: "Licence key", Value: license.Key, Detail: forDevices(license.Devices)})
		}
	}
	for _, file := range b.Files {
		if file.Active() {
			all = append(all, benefit{Label: "Download", Value: text.Line(file.Name), URL: text.Line(file.URL)})
		}
	}
	return all
}

func forDevices(devices *int64) string {
	switch {
	case devices == nil:
		return "for any number of devices"
	case *devices == 1:
		return "for one device"
	}
	return fmt.Sprintf("for %d devices", *devices)
}
