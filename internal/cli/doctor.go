package cli

import (
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"paidonce/internal/ops/doctor"
	"paidonce/internal/text"
)

func (env Env) doctor() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check the set-up, and say how to mend what is wrong",
		Long: "Check the settings, the database, free disk, the Stripe key and its permissions, the clock,\n" +
			"the webhook endpoint, the mail server and the callback URL.\n" +
			"It changes nothing and sends nothing. It exits with 1 if it finds a problem; notes do not count.",
	}
	show := env.printer(cmd)
	timeout := cmd.Flags().Duration("timeout", 15*time.Second, "how long the checks may take")
	cmd.Args = cobra.MatchAll(cobra.NoArgs, func(*cobra.Command, []string) error {
		if *timeout <= 0 {
			return errors.New("--timeout must be above zero, such as 30s")
		}
		return nil
	})
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		c, mistakes := env.Config()
		report := doctor.Examine(cmd.Context(), c, mistakes, *timeout)
		err := show(report, func(w io.Writer) {
			for _, f := range report.Findings {
				fmt.Fprintf(w, "%-8s %-12s %s\n", f.Level, f.Topic, text.Line(f.Text))
				if f.Fix != "" {
					fmt.Fprintf(w, "%21s Fix: %s\n", "", f.Fix)
				}
			}
		})
		if err == nil && report.Problems > 0 {
			return fmt.Errorf("problems found: %d", report.Problems)
		}
		return err
	}
	return cmd
}
