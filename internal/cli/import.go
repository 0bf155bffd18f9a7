package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"paidonce/internal/config"
	"paidonce/internal/inbox/importer"
	"paidonce/internal/parts"
	"paidonce/internal/stripe"
)

func (env Env) importSales() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "import",
		Short: "Load earlier sales and subscriptions from Stripe; sends nothing",
		Long: "Load earlier orders, subscriptions, refunds and disputes from Stripe. It sends no callback and no mail,\n" +
			"works beside a running server, and is safe to interrupt and to repeat.",
		Example: "  paidonce import\n  paidonce import --since 90d\n  paidonce import --since 2026-01-31",
		Args:    cobra.NoArgs,
	}
	var since sinceFlag
	cmd.Flags().Var(
		&since,
		"since",
		"only sales from this date (UTC) or length of time ago; live subscriptions are always loaded",
	)
	show := env.printer(cmd)

	// Checked before the database is opened, which would create it.
	cmd.PreRunE = func(*cobra.Command, []string) error {
		c, err := env.Config()
		if err == nil && c.StripeKey == "" {
			return importer.ErrNoKey
		}
		return err
	}
	cmd.RunE = env.opening(true, func(ctx context.Context, s *parts.Parts, _ []string) error {
		summary, err := s.Importer().Run(ctx, stripe.Time(since), func(c importer.Count) {
			fmt.Fprintf(env.Stderr, "%s: %d read\n", c.Name, c.Read)
		})
		if err != nil && ctx.Err() != nil {
			return errors.New("the import was interrupted. What it loaded is kept; run it again to finish")
		} else if err != nil {
			return err
		}
		return show(summary, func(w io.Writer) {
			for _, c := range summary.Lists {
				fmt.Fprintf(w, "%-18s %7d loaded of %d read\n", c.Name, c.Loaded, c.Read)
			}
			fmt.Fprintf(w, "Orders in the database: %d. Nothing was sent.\n", summary.Orders)
		})
	})
	return cmd
}

// sinceFlag is a moment in the past, given as a date or as how long ago it was.
type sinceFlag stripe.Time

func (*sinceFlag) Type() string { return "date|length" }

func (f *sinceFlag) String() string {
	if *f == 0 {
		return ""
	}
	return stripe.Time(*f).UTC().Format(time.RFC3339)
}

func (f *sinceFlag) Set(text string) error {
	text = strings.ToUpper(strings.Trim(text, ` "'`+"\t\r\n"))
	at, err := time.Parse("2006-1-2", text)
	if err != nil {
		at, err = time.Parse(time.RFC3339, text)
	}
	if err != nil {
		ago, err := config.ParseDuration(text)
		if err != nil || ago <= 0 {
			return errors.New("give a date such as 2026-01-31, or a length of time such as 90d")
		}
		at = time.Now().Add(-ago)
	}
	if at.After(time.Now()) {
		return errors.New("that is in the future")
	}
	*f = sinceFlag(max(at.Unix(), 0))
	return nil
}
