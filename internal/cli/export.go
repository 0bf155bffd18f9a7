package cli

import (
	"bufio"
	"context"
	"errors"
	"io"
	"iter"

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
		Short: "Write orders or money entries as CSV for a spreadsheet",
		Long: "Write orders to standard output as CSV, newest first. For bookkeeping, use --entries: it has a row for\n" +
			"each sale, refund, dispute and fee on the day that the money moved.\n" +
			"Amounts are in major units, such as 19.90. Days are in the time zone that TZ names.\n" +
			"Text that a spreadsheet would run as a formula or shorten as a number gets an apostrophe in front.",
		Example: "  paidonce export > orders.csv\n" +
			"  paidonce export --from 2026-01-01 --to 2026-03-31 --status paid > first-quarter.csv\n" +
			"  paidonce export --entries --from 2026-01-01 --to 2026-01-31 > january.csv",
	}
	status := choice(cmd, "status", ledger.Statuses)
	entries := cmd.Flags().Bool("entries", false, "write money entries in place of orders")
	from := cmd.Flags().String("from", "", "the first `day`, such as 2026-01-01")
	to := cmd.Flags().String("to", "", "the last `day`")
	asJSON := cmd.Flags().Bool("json", false, "print one JSON object on each line, for scripts")
	cmd.Args = cobra.MatchAll(cobra.NoArgs, func(*cobra.Command, []string) error {
		if *entries && *status != "" {
			return errors.New("entries have no status, so leave out --status")
		}
		_, err := export.ParsePeriod(*from, *to)
		return err
	})
	cmd.RunE = env.withShop(func(ctx context.Context, s *parts.Parts, _ []string) error {
		// The days are read again, because the settings have been loaded since and may name a zone.
		period, err := export.ParsePeriod(*from, *to)
		q := s.DB.Read(ctx)
		switch {
		case err != nil:
			return err
		case *entries && *asJSON:
			return writeJSONLines(env.Stdout, export.Entries(q, period))
		case *entries:
			return export.EntriesCSV(env.Stdout, export.Entries(q, period))
		case *asJSON:
			return writeJSONLines(env.Stdout, export.Orders(q, period, *status))
		}
		return export.OrdersCSV(env.Stdout, export.Orders(q, period, *status))
	})
	return cmd
}

func writeJSONLines[T any](w io.Writer, rows iter.Seq2[T, error]) error {
	out := bufio.NewWriter(w)
	lines := jsontext.NewEncoder(out, jsontext.AllowInvalidUTF8(true))
	for row, err := range rows {
		if err != nil {
			return err
		}
		if err := json.MarshalEncode(lines, row, json.Deterministic(true)); err != nil {
			return err
		}
	}
	return out.Flush()
}
