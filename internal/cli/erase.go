package cli

import (
	"context"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"paidonce/internal/ops/retention"
	"paidonce/internal/parts"
)

func (env Env) erase() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "erase EMAIL",
		Short: "Remove a buyer's details for good, and keep the amounts",
		Long: "Remove a person's email, name, shipping address and metadata from orders, subscriptions, messages,\n" +
			"payloads and the database file's unused space. This cannot be undone.\n" +
			"It does not reach backups, a Litestream replica, Stripe or a purchase made afterwards.",
	}
	var address retention.Address
	cmd.Args = cobra.MatchAll(cobra.ExactArgs(1), func(_ *cobra.Command, args []string) (err error) {
		address, err = retention.ParseAddress(args[0])
		return err
	})
	show := env.printer(cmd)
	cmd.RunE = env.withShop(func(ctx context.Context, s *parts.Parts, _ []string) error {
		erased, err := s.Eraser().Erase(ctx, address)
		if err != nil {
			return err
		}
		return show(erased, func(w io.Writer) {
			if erased.Resumed {
				fmt.Fprintln(w, "An earlier erasure of this address was interrupted, and is now finished.")
			}
			if erased.Sales+erased.Payloads == 0 && !erased.Resumed {
				fmt.Fprintln(
					w,
					"No sale or payload holds that address. Check its spelling, unless you have erased it before.",
				)
			} else if erased.Sales+erased.Payloads > 0 {
				fmt.Fprintf(w, "Erased. Sales: %d. Payloads: %d. Backups, a replica and Stripe keep their own copies.\n",
					erased.Sales, erased.Payloads)
			}
			if !erased.LogEmptied {
				fmt.Fprintln(
					w,
					"Another program, such as Litestream or a backup, "+
						"is reading the database, so its files keep old pages until\n"+
						"they are overwritten. To remove those now, "+
						"run this again after the backup, or restart the Litestream machine.",
				)
			}
		})
	})
	return cmd
}
