// Package demo runs the real server against a simulated Stripe and mail server on
// loopback. The demo command plays a small shop's sales on it, and the dev
// command lets a developer test their own app against it.
package demo

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"time"

	"github.com/spf13/cobra"

	"paidonce/internal/config"
	"paidonce/internal/parts"
	"paidonce/internal/web"
)

// Server is the real server, started by the root.
type Server struct {
	*parts.Parts
	URL   string
	Close func() error
}

// Start starts the real server, with any extra routes beside its own.
type Start func(c *config.Config, log *slog.Logger, now func() time.Time, extra ...web.Route) (Server, error)

// Command returns the demo command.
func Command(start Start) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Try paidonce against a simulated Stripe, with no account or setting",
		Long: "Runs the real server on a temporary database, plays a small shop's sales with repeated,\n" +
			"reordered and forged webhooks, and shows what came of them. It then stays up to be explored.\n" +
			"It reads none of your settings, and nothing leaves this machine.",
		Args: cobra.NoArgs,
	}
	once := cmd.Flags().Bool("once", false, "exit after the summary")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error { return run(cmd.Context(), cmd.OutOrStdout(), start, *once) }
	return cmd
}

func run(ctx context.Context, out io.Writer, start Start, once bool) (err error) {
	s := new(stage)
	defer func() { err = errors.Join(err, s.close()) }()
	if err := s.openDemo(start); err != nil {
		return err
	}
	addrs := []string{usualAddr, freeAddr}
	if once {
		addrs = []string{freeAddr}
	}
	r, err := s.play(ctx, addrs)
	if ctx.Err() != nil {
		return errors.New("the demo was interrupted")
	} else if err != nil {
		return err
	}
	text, mistakes := r.String(), r.audit()
	if once || mistakes != nil {
		_, err := io.WriteString(out, text)
		return errors.Join(mistakes, err)
	}
	s.stripe.AutoDeliver(s.webhookURL()) // for what a visitor starts through the API
	if _, err := io.WriteString(out, text+s.invitation(r)); err != nil {
		return err
	}
	<-ctx.Done()
	return nil
}
