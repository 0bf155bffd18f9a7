package actions

import (
	"context"
	"fmt"
	"net/mail"
	"strings"
	"time"

	"paidonce/internal/db"
	"paidonce/internal/ledger"
	"paidonce/internal/stripe"
	"paidonce/internal/text"
)

// maxAddress is the longest mail address that SMTP carries, in bytes.
const maxAddress = 254

// CanSendReceiptElsewhere returns a Refusal unless an order could be sent a receipt, given an address.
func (a Actions) CanSendReceiptElsewhere(o ledger.Order) error {
	o.CorrectedEmail = "someone@example.com"
	return a.CanSendReceipt(o)
}

// SendReceiptTo mails an order's receipt to a corrected address, where the order's later mails go too.
func (a Actions) SendReceiptTo(ctx context.Context, sale int64, typed string, offered time.Time) (Result, error) {
	address, err := mailAddress(typed)
	if err != nil {
		return Result{}, err
	}
	return a.onOrder(ctx, sale, func(tx *db.Tx, o ledger.Order, _ string) (Result, error) {
		if address == o.MailTo() {
			return a.resendReceipt(tx, sale, offered)
		}
		corrected := address
		if address == o.Email {
			corrected = ""
		}
		if err := a.Ledger.CorrectEmail(tx, sale, corrected); err != nil {
			return Result{}, err
		}
		// No earlier receipt went to this address, so none can make this one a repeat.
		result, err := a.resendReceipt(tx, sale, tx.Now)
		result.Changed, result.Text = true, "A receipt was queued for "+string(address)+"."
		return result, err
	})
}

// mailAddress reads one address as it is typed or pasted, which may be with a name or as a mailto: link.
func mailAddress(typed string) (stripe.Text, error) {
	line := text.Line(typed)
	parsed, err := mail.ParseAddress(line)
	if err != nil {
		parsed, err = mail.ParseAddress(strings.TrimPrefix(strings.Trim(line, `"“”,;. `), "mailto:"))
	}
	if err == nil && len(parsed.Address) <= maxAddress {
		_, domain, _ := strings.Cut(parsed.Address, "@")
		if strings.Contains(domain, ".") && !strings.ContainsAny(domain, "@[") {
			return stripe.Text(parsed.Address), nil
		}
	}
	return "", Refusal(fmt.Sprintf("Nothing was sent: “%.200s” is not one mail address, such as name@example.com.", line))
}
