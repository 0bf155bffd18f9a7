package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"paidonce/internal/benefit/credit"
	"paidonce/internal/db"
	"paidonce/internal/owner/actions"
	"paidonce/internal/parts"
	"paidonce/internal/stripe"
	"paidonce/internal/text"
)

func (env Env) credits() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "credits BUYER",
		Short: "Show a buyer's credits, book some off, or give some",
		Long: "Show a buyer's credits with their latest history. BUYER is an email, a customer's ID or a\n" +
			"client_reference_id. Write client_reference_id=VALUE for one that looks like either of the others.",
		Example: "  paidonce credits buyer@example.com\n" +
			"  paidonce credits book buyer@example.com 1.5 hours --note 'Lesson on Monday'\n" +
			"  paidonce credits give cus_123 100 --expires 90d\n" +
			"  paidonce credits undo spend_12_0a1b2c3d",
		Args: cobra.ExactArgs(1),
	}
	show := env.printer(cmd)
	cmd.RunE = env.withShop(func(ctx context.Context, s *parts.Parts, args []string) error {
		q, buyer := s.DB.Read(ctx), credit.ParseBuyer(args[0])
		balances, err := credit.Balances(q, buyer, s.DB.Now())
		if err != nil {
			return err
		}
		lots, lotsErr := credit.Lots(q, buyer)
		spends, spendsErr := credit.Spends(q, buyer, db.Page{Limit: 20})
		if err := errors.Join(lotsErr, spendsErr); err != nil {
			return err
		}
		report := creditReport{Data: balances}
		for _, lot := range lots.Data {
			report.Lots = append(report.Lots, lotRow{lot, giftID(lot), lot.Note})
		}
		for _, spend := range spends.Data {
			report.Spends = append(report.Spends, spendRow{spend, spend.Note})
		}
		return show(report, report.writeTo)
	})
	give, form := env.changeCredits("give", "Give a buyer credits with no order", actions.Actions.GiveCredits)
	give.Flags().StringVar(&form.Expires, "expires", "", "how long they last, such as 90d; otherwise for ever")
	book, _ := env.changeCredits("book", "Book some of a buyer's credits off", actions.Actions.BookOff)
	cmd.AddCommand(book, give, env.undoCredits())
	return cmd
}

type creditChange func(a actions.Actions, ctx context.Context, form actions.CreditForm) (actions.Result, error)

func (env Env) changeCredits(verb, short string, change creditChange) (*cobra.Command, *actions.CreditForm) {
	cmd := &cobra.Command{Use: verb + " BUYER AMOUNT [UNIT]", Short: short, Args: cobra.MinimumNArgs(2)}
	form := new(actions.CreditForm)
	cmd.Flags().StringVar(&form.Note, "note", "", "what it is for")
	cmd.Flags().StringVar(&form.Reference, "reference", "",
		"your own name for this, which makes a repeat harmless; without one, a repeat within a minute is")
	show := env.printer(cmd)
	cmd.RunE = env.withShop(func(ctx context.Context, s *parts.Parts, args []string) error {
		form.Buyer, form.Amount = credit.ParseBuyer(args[0]), strings.Join(args[1:], " ")
		result, err := change(s.Actions(), ctx, *form)
		if err != nil {
			return err
		}
		return show(result, func(w io.Writer) { fmt.Fprintln(w, text.Line(result.Text)) })
	})
	return cmd, form
}

const giftPrefix = "gift_"

// giftID returns what `credits undo` takes for a lot that the owner gave, and "" for any other.
func giftID(lot credit.Lot) stripe.Text {
	if lot.Order != "" {
		return ""
	}
	return stripe.Text(fmt.Sprint(giftPrefix, lot.Seq))
}

func (env Env) undoCredits() *cobra.Command {
	cmd := &cobra.Command{Use: "undo ID", Short: "Give a spend back, or take a gift back", Args: cobra.ExactArgs(1)}
	show := env.printer(cmd)
	cmd.RunE = env.withShop(func(ctx context.Context, s *parts.Parts, args []string) (err error) {
		var result actions.Result
		if number, isGift := strings.CutPrefix(strings.TrimSpace(args[0]), giftPrefix); isGift {
			lot, _ := strconv.ParseInt(number, 10, 64) // A bad number matches no gift.
			result, err = s.Actions().TakeBackCredits(ctx, lot)
		} else {
			result, err = s.Actions().UndoSpend(ctx, args[0])
		}
		if err != nil {
			return err
		}
		return show(result, func(w io.Writer) { fmt.Fprintln(w, text.Line(result.Text)) })
	})
	return cmd
}

type creditReport struct {
	Data   []credit.Balance `json:"data"`
	Lots   []lotRow         `json:"lots"`
	Spends []spendRow       `json:"spends"`
}

type lotRow struct {
	credit.Lot `json:",embed"`
	Gift       stripe.Text `json:"gift"`
	Note       string      `json:"note"`
}

type spendRow struct {
	credit.Spend `json:",embed"`
	Note         string `json:"note"`
}

func (r creditReport) writeTo(w io.Writer) {
	if len(r.Data) == 0 {
		fmt.Fprintln(w, "This buyer has had no credits.")
		return
	}
	day := func(t stripe.Time) string {
		if t == 0 {
			return ""
		}
		return t.UTC().Local().Format("2006-01-02")
	}
	for _, b := range r.Data {
		fmt.Fprintln(w, "Balance:", b.Unit.Of(b.Balance))
	}
	received := table{{"RECEIVED", "FROM", "AMOUNT", "LEFT", "EXPIRES", "NOTE"}}
	for _, l := range r.Lots {
		left := l.Remaining.String()
		if l.Frozen {
			left += " (frozen)"
		}
		received.row(day(l.Created), string(l.Order)+string(l.Gift), l.Unit.Of(l.Amount), left, day(l.ExpiresAt), l.Note)
	}
	fmt.Fprintln(w)
	received.writeTo(w)
	if len(r.Spends) == 0 {
		return
	}
	used := table{{"USED", "SPEND", "AMOUNT", "UNDONE", "NOTE"}}
	for _, s := range r.Spends {
		used.row(day(s.Created), s.ID, s.Unit.Of(s.Amount), day(s.Reversed), s.Note)
	}
	fmt.Fprintln(w)
	used.writeTo(w)
}
