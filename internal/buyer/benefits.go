package buyer

// This file finds what an order's page gives, as it is at this moment.

import (
	"slices"

	"paidonce/internal/benefit/file"
	"paidonce/internal/benefit/license"
	"paidonce/internal/ledger"
	"paidonce/internal/stripe"
)

const notUploaded = "Not uploaded yet. The shop has been told, so please look again later."

// A source is a sale that the page takes licences and files from.
type source struct {
	sale int64
	only *ledger.Benefits // unless it is nil, the page takes only these
}

// sources returns the order's own sale, and for a renewal also the sale that began its subscription. That one
// holds the subscription's licence and files, but also anything bought once with it, which belongs to another page.
func (v visit) sources() []source {
	sources := []source{{sale: v.order.Sale}}
	if sub := v.subscription; sub != nil && sub.Sale != v.order.Sale {
		sources = append(sources, source{sale: sub.Sale, only: &sub.Benefits})
	}
	return sources
}

func (s source) hasFile(f ledger.File) bool {
	return s.only == nil || slices.ContainsFunc(s.only.Files, func(g ledger.File) bool {
		return g.Name == f.Name && g.URL == f.URL
	})
}

func (s source) hasLicense(l ledger.License) bool {
	return s.only == nil || slices.ContainsFunc(s.only.Licenses, func(m ledger.License) bool { return m.ID == l.ID })
}

type download struct {
	ID     string
	Name   string
	Size   int64  // zero for a link
	WhyNot string // empty if it can be had
	sale   int64
}

func (s *Site) downloads(v visit) (all []download, err error) {
	for _, from := range v.sources() {
		given, err := s.Files.Downloads(v.q, from.sale)
		if err != nil {
			return nil, err
		}
		for _, d := range given {
			if from.hasFile(d.File) {
				all = append(all, describeDownload(d, from.sale))
			}
		}
	}
	return all, nil
}

func describeDownload(d file.Download, sale int64) download {
	described := download{ID: d.ID, Name: d.Name, Size: d.Size, WhyNot: whyNot(d.Standing), sale: sale}
	if d.Active() && d.Missing {
		described.WhyNot = notUploaded
	}
	return described
}

type licenseView struct {
	For     string // the item that it came with, if that is known
	Key     string // empty if it cannot be used
	WhyNot  string
	Devices int64 // zero if unlimited
	InUse   int64
	Until   stripe.Time
}

func (s *Site) licenses(v visit) (all []licenseView, err error) {
	for _, from := range v.sources() {
		given, err := s.Ledger.BenefitsAt(v.q, from.sale, s.DB.Now())
		if err != nil {
			return nil, err
		}
		for _, l := range given.Licenses {
			if !from.hasLicense(l) {
				continue
			}
			view := licenseView{For: itemOf(v.order, l), WhyNot: whyNot(l.Standing), Until: given.EndOf(l)}
			if l.Active() {
				view.Key = l.Key
			}
			if l.Devices != nil {
				view.Devices = *l.Devices
			}
			if view.InUse, err = license.SeatsTaken(v.q, l.ID); err != nil {
				return nil, err
			}
			all = append(all, view)
		}
	}
	return all, nil
}

// itemOf names the item that a licence is for, so that several keys can be told apart. It is empty unless there is one.
func itemOf(o *ledger.Order, l ledger.License) string {
	covered := slices.DeleteFunc(slices.Clone(o.Items), func(item stripe.Item) bool {
		return !slices.Contains(l.Plans, string(item.Price))
	})
	if len(covered) != 1 {
		return ""
	}
	return ledger.LineOf(covered[0], o.Total.Currency).Label
}
