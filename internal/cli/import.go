package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"paidonce/internal/clock"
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
		"only sales from this day or length of time ago; live subscriptions are always loaded",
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
		summary, err := s.Importer().Run(ctx, since.time(), func(c importer.Count) {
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
type sinceFlag string

func (*sinceFlag) Type() string     { return "date|length" }
func (f *sinceFlag) String() string { return string(*f) }

func (f *sinceFlag) Set(text string) error {
	*f = sinceFlag(strings.ToUpper(strings.Trim(text, ` "'`+"\t\r\n")))
	// The settings may yet name another zone, so a day is refused only if it has begun nowhere.
	at, err := f.in(time.FixedZone("", 14*60*60))
	if err == nil && at.After(time.Now()) {
		return errors.New("that is in the future")
	}
	return err
}

// time returns the moment, or zero if the flag was not given. Call it once the settings are loaded.
func (f *sinceFlag) time() stripe.Time {
	at, err := f.in(time.Local)
	if err != nil {
		return 0
	}
	return stripe.Time(max(at.Unix(), 0))
}

func (f *sinceFlag) in(zone *time.Location) (time.Time, error) {
	if day, err := clock.ParseDay(string(*f), zone); err == nil {
		return day, nil
	}
	if at, err := time.Parse(time.RFC3339, string(*f)); err == nil {
		return at, nil
	}
	ago, err := config.ParseDuration(string(*f))
	if err != nil || ago <= 0 {
		return time.Time{}, errors.New("give a date such as 2026-01-31, or a length of time such as 90d")
	}
	return time.Now().Add(-ago), nil
}
