package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/time/rate"

	"paidonce/internal/db"
	"paidonce/internal/inbox/rebuild"
	"paidonce/internal/parts"
	"paidonce/internal/shop"
)

func (env Env) rebuild() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "rebuild",
		Short: "Derive every order and subscription afresh; sends nothing",
		Long: "Read the kept payloads again, and derive every order, subscription and total afresh. It sends no callback\n" +
			"and no mail, changes no ID, and keeps your decisions and erasures. It works beside a running server.\n" +
			"If it is interrupted, running it again goes on where it stopped.",
		Example: "  paidonce rebuild\n  paidonce rebuild --from-stripe",
		Args:    cobra.NoArgs,
	}
	fromStripe := cmd.Flags().Bool("from-stripe", false, "also read each sale from Stripe, for what the payloads lack")
	show := env.printer(cmd)
	cmd.RunE = env.withShop(func(ctx context.Context, s *parts.Parts, _ []string) error {
		if *fromStripe {
			// A key of the other mode would find none of the sales.
			if err := s.DB.Write(ctx, func(tx *db.Tx) error { return shop.ClaimMode(tx, s.Config) }); err != nil {
				return err
			}
		}
		printing := rate.Sometimes{Interval: time.Second}
		done, err := s.Rebuilder().Run(ctx, *fromStripe, func(p rebuild.Progress) {
			printing.Do(func() { fmt.Fprintf(env.Stderr, "%d of %d sales rebuilt\n", p.SalesDone, p.Sales) })
		})
		if err != nil && ctx.Err() != nil {
			return errors.New("the rebuild was interrupted. Run it again to go on where it stopped")
		} else if err != nil {
			return err
		}
		return show(done, func(w io.Writer) {
			fmt.Fprintf(w, "Sales rebuilt: %d. Nothing was sent.\n", done.Sales)
			if done.Missing > 0 {
				fmt.Fprintf(w, "Stripe does not have %d of them for this key, so those were rebuilt from what is stored.\n", done.Missing)
			}
		})
	})
	return cmd
}
