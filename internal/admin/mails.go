package admin

import (
	"context"
	"errors"
	"net/http"
	"strconv"

	"paidonce/internal/db"
	"paidonce/internal/job"
	"paidonce/internal/ledger"
	"paidonce/internal/outbox"
	"paidonce/internal/owner/actions"
	"paidonce/internal/owner/timeline"
)

type mailRow struct {
	timeline.Delivery
	Order *ledger.Order // nil for a mail to the owner
}

func describeMail(q db.Querier, m outbox.Mail) (mailRow, error) {
	sending, jobErr := db.Maybe(job.Get(q, m.Job()))
	order, orderErr := db.Maybe(ledger.OrderOf(q, m.Sale))
	delivery := timeline.Delivery{
		Ref:   timeline.Ref{Mail: m.Seq},
		Title: timeline.MailName(m.Kind),
		At:    m.CreatedAt,
		State: m.State,
		Job:   sending,
	}
	return mailRow{delivery, order}, errors.Join(jobErr, orderErr)
}

func (a *admin) mails(r *http.Request, q db.Querier) (page, error) {
	list, err := loadList(r, nil, func(m mailRow) string { return strconv.FormatInt(m.Mail, 10) },
		func(_ string, p db.Page) (db.List[mailRow], error) {
			mails, err := outbox.ListMails(q, p)
			rows := db.List[mailRow]{HasMore: mails.HasMore}
			for _, m := range mails.Data {
				row, rowErr := describeMail(q, m)
				rows.Data = append(rows.Data, row)
				err = errors.Join(err, rowErr)
			}
			return rows, err
		})
	return page{template: "mails", Title: "Mails", Tab: "more", Data: list}, err
}

func (a *admin) sendReceiptTo(r *http.Request) (actions.Result, error) {
	offered, err := a.offered(r)
	if err != nil {
		return actions.Result{}, err
	}
	return a.withField("email", func(ctx context.Context, sale int64, typed string) (actions.Result, error) {
		return a.Actions.SendReceiptTo(ctx, sale, typed, offered)
	})(r)
}
