package cli

import (
	"context"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"paidonce/internal/ledger"
	"paidonce/internal/owner/actions"
	"paidonce/internal/parts"
	"paidonce/internal/text"
)

func (env Env) sources() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "sources",
		Short: "List the other apps that sell through the Stripe account, and accept or ignore them",
		Long: "List the other apps that sell through the same Stripe account, such as Ghost or WooCommerce.\n" +
			"Their sales are kept apart, and get no order, callback or mail, until you accept the app.",
		Example: "  paidonce sources\n  paidonce sources accept ca_123\n  paidonce sources ignore https://shop.example.com",
		Args:    cobra.NoArgs,
	}
	show := env.printer(cmd)
	cmd.RunE = env.withShop(func(ctx context.Context, s *parts.Parts, _ []string) error {
		sources, err := s.Ledger.Sources(s.DB.Read(ctx))
		if err != nil {
			return err
		}
		report := struct {
			Data []ledger.KnownSource `json:"data"`
		}{sources}
		return show(report, func(w io.Writer) { writeSources(w, sources) })
	})
	cmd.AddCommand(
		env.decideSource("accept", "Make an app's sales this shop's orders, and fulfil those that waited",
			actions.Actions.AcceptSource),
		env.decideSource("ignore", "Keep an app's sales apart, and stop asking about it", actions.Actions.IgnoreSource))
	return cmd
}

type sourceDecision func(a actions.Actions, ctx context.Context, name string) (actions.Result, error)

func (env Env) decideSource(verb, short string, decide sourceDecision) *cobra.Command {
	cmd := &cobra.Command{Use: verb + " NAME", Short: short, Args: cobra.ExactArgs(1)}
	show := env.printer(cmd)
	cmd.RunE = env.withShop(func(ctx context.Context, s *parts.Parts, args []string) error {
		result, err := decide(s.Actions(), ctx, args[0])
		if err != nil {
			return err
		}
		return show(result, func(w io.Writer) { fmt.Fprintln(w, text.Line(result.Text)) })
	})
	return cmd
}

func writeSources(w io.Writer, sources []ledger.KnownSource) {
	if len(sources) == 0 {
		fmt.Fprintln(w, "No other app has sold through this Stripe account.")
		return
	}
	t := table{{"SOURCE", "DECISION", "SALES KEPT APART"}}
	for _, s := range sources {
		t.row(s.Name, s.Decision, s.KeptApart)
	}
	t.writeTo(w)
	if sources[0].Decision == ledger.Undecided {
		fmt.Fprintln(w, "\nDecide with: paidonce sources accept NAME, or: paidonce sources ignore NAME")
	}
}
