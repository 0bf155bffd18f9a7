package outbox

import "paidonce/internal/db"

// ListMails returns a page of mails, newest first. page.After is the seq of a mail.
func ListMails(q db.Querier, page db.Page) (db.List[Mail], error) {
	var where db.Where
	if page.After != "" {
		where.Add("seq < CAST(? AS INTEGER)", page.After)
	}
	list, err := db.Paged(q, mailFields, selectMails, where, "seq DESC", page)
	return list, db.Wrap(err, "list mails")
}
