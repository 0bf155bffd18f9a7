package buyer

import (
	"fmt"
	"testing"

	"paidonce/internal/db"
	"paidonce/internal/db/dbtest"
	"paidonce/internal/outbox"
)

func TestTheShopSendsALimitedNumberOfMailsOfPurchases(t *testing.T) {
	d := dbtest.New(t)
	mails := outbox.Outbox{Mails: outbox.BuyerMails}
	s := &Site{Options: Options{DB: d}}
	for sent := 0; sent <= mailsPerShop; sent++ {
		left, err := s.mailsLeft(d.Read(t.Context()), "ada@example.com")
		if err != nil || left != mailsPerShop-sent {
			t.Fatalf("after %d mails to others, %d are left: %v", sent, left, err)
		}
		dbtest.Write(t, d, func(tx *db.Tx) error {
			_, err := mails.Mail(tx, outbox.Mail{ID: fmt.Sprint(sent), Kind: outbox.Purchases}, tx.Now)
			return err
		})
	}
}
