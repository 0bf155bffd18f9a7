package cli

import (
	"bufio"
	"cmp"
	"context"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"paidonce/internal/ledger"
	"paidonce/internal/owner/export"
	"paidonce/internal/parts"
)

func (env Env) export() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "export",
		Short: "Write orders as CSV for a spreadsheet",
		Long: "Write orders to standard output as CSV, newest first. " +
			"Amounts are in major units, such as 19.90, and times in UTC.\n" +
			"Text that a spreadsheet would run as a formula gets an apostrophe in front.",
		Example: "  paidonce export > orders.csv\n" +
			"  paidonce export --from 2026-01-01 --to 2026-03-31 --status paid > first-quarter.csv",
	}
	status := choice(cmd, "status", ledger.Statuses)
	from := cmd.Flags().String("from", "", "the first `day`, such as 2026-01-01, in UTC")
	to := cmd.Flags().String("to", "", "the last `day`")
	asJSON := cmd.Flags().Bool("json", false, "print one JSON order on each line, for scripts")
	var filter ledger.OrderFilter
	cmd.Args = cobra.MatchAll(cobra.NoArgs, func(*cobra.Command, []string) (err error) {
		filter, err = export.Filter(*status, *from, *to)
		return err
	})
	cmd.RunE = env.withShop(func(ctx context.Context, s *parts.Parts, _ []string) error {
		if !*asJSON {
			return export.CSV(env.Stdout, s.DB.Read(ctx), filter)
		}
		out := bufio.NewWriter(env.Stdout)
		lines := jsontext.NewEncoder(out, jsontext.AllowInvalidUTF8(true))
		err := export.Each(
			s.DB.Read(ctx),
			filter,
			func(o *ledger.Order) error { return json.MarshalEncode(lines, o, json.Deterministic(true)) },
		)
		return cmp.Or(err, out.Flush())
	})
	return cmd
}
