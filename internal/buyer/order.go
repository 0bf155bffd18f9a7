package buyer

import (
	"cmp"
	"errors"
	"net/http"
	"slices"

	"paidonce/internal/benefit/file"
	"paidonce/internal/db"
	"paidonce/internal/ledger"
	"paidonce/internal/money"
	"paidonce/internal/stripe"
	"paidonce/internal/text"
)

// visit is a request for an order's page, from someone who has its address.
type visit struct {
	order        *ledger.Order
	subscription *ledger.Subscription // nil if it has none, or that is not known yet
	path         string               // of the page
	q            db.Querier
}

// onOrder lets a request through only if its path has an order's secret.
func (s *Site) onOrder(serve func(http.ResponseWriter, *http.Request, visit) error) handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		q := s.DB.Read(r.Context())
		o, err := s.pages.Open(q, ledger.OrderID(r.PathValue("id")), r.PathValue("secret"))
		if err != nil {
			return err
		}
		v := visit{order: &o, q: q}
		if v.path, err = s.pages.Path(q, &o); err != nil {
			return err
		}
		if o.Subscription != "" {
			v.subscription, err = db.Maybe(ledger.GetSubscription(q, o.Subscription))
			if err != nil {
				return db.Wrap(err, "read the subscription of order %s", o.ID)
			}
		}
		return serve(w, r, v)
	}
}

// orderView is all that an order's page shows. It has no name or address of
// the buyer, who knows them, so a link that is passed on gives none away.
type orderView struct {
	Path          string
	Number        string
	InvoiceNumber string
	Date          stripe.Time

	Lines       []ledger.Line
	Total       money.Money
	TaxIncluded money.Money
	Presented   *money.Money
	Refunded    money.Money

	Shipment     *ledger.Shipment
	Downloads    []download
	Licenses     []licenseView
	Credits      []creditView
	Subscription string // where it stands; empty if there is none
	Portal       bool
}

func (s *Site) showOrder(w http.ResponseWriter, r *http.Request, v visit) (err error) {
	o := v.order
	view := orderView{
		Path:          v.path,
		Number:        cmp.Or(text.Line(o.Reference), string(o.ID)),
		InvoiceNumber: text.Line(o.InvoiceNumber),
		Date:          o.Created,
		Lines:         o.Lines(),
		Total:         o.Total,
		TaxIncluded:   o.TaxIncluded(),
		Presented:     o.Presented(),
		Refunded:      o.Total.Currency.Of(o.AmountRefunded),
		Shipment:      o.Shipment,
		Portal:        s.hasPortal(v),
	}
	if view.Downloads, err = s.downloads(v); err != nil {
		return err
	}
	if view.Licenses, err = s.licenses(v); err != nil {
		return err
	}
	if view.Credits, err = s.credits(v); err != nil {
		return err
	}
	if v.subscription != nil {
		view.Subscription = describeSubscription(v.subscription)
	}

	p := headline(o, s.DB.Now())
	p.template = "order"
	p.Data = view
	switch {
	case p.Tone == busy:
		s.Waiting()
		p.Refresh = &refresh{Seconds: 2, URL: v.path}
	case o.Status == ledger.Pending:
		p.Action = &link{"Check again", v.path}
	}
	return s.render(w, r, p)
}

// download sends a file if the order gives it at this moment.
func (s *Site) download(w http.ResponseWriter, r *http.Request, v visit) error {
	downloads, err := s.downloads(v)
	if err != nil {
		return err
	}
	i := slices.IndexFunc(downloads, func(d download) bool { return d.ID == r.PathValue("file") })
	if i < 0 {
		return db.ErrNotFound
	}
	d := downloads[i]
	var p page
	switch err := s.Files.Serve(w, r, d.sale, d.ID); {
	case errors.Is(err, file.ErrInactive):
		p = notice(http.StatusForbidden, "", "This download is not available", d.WhyNot)
	case errors.Is(err, file.ErrMissing):
		p = notice(http.StatusNotFound, waiting, "This download is not ready", notUploaded)
	default:
		return err
	}
	p.Action = &link{"Back to your order", v.path}
	return s.render(w, r, p)
}
