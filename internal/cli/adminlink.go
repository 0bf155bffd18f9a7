package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"paidonce/internal/owner/signin"
	"paidonce/internal/parts"
	"paidonce/internal/web"
)

func (env Env) adminLink() *cobra.Command {
	return &cobra.Command{
		Use:   "admin-link",
		Short: "Print a link that signs one browser in to the admin, with no password",
		Args:  cobra.NoArgs,
		RunE: env.withShop(func(ctx context.Context, s *parts.Parts, _ []string) error {
			link, err := s.Tokens().NewLink(ctx, cmp.Or(s.Config.PublicURL, web.LocalURL(s.Config.Addr)))
			if err != nil {
				return err
			}
			fmt.Fprintln(env.Stdout, link)
			fmt.Fprintf(env.Stderr, "It works once, within %.0f minutes.\n", signin.LinkLife.Minutes())
			return nil
		}),
	}
}

// OfferLink prints a sign-in link for whoever has just started the server, unless what is written to w may be kept
// as a log. A container's output is kept, even when it is a terminal. There the server is the first process or its child,
// or else a child of Litestream.
func OfferLink(ctx context.Context, w io.Writer, s *parts.Parts, serverURL string) {
	inContainer := s.Config.OnFly || s.Config.LitestreamSocket != "" || os.Getpid() == 1 || os.Getppid() == 1
	if !isTerminal(w) || inContainer {
		return
	}
	link, err := s.Tokens().NewLink(ctx, cmp.Or(s.Config.PublicURL, serverURL))
	if err != nil {
		s.Log.Warn("cannot make a sign-in link", "error", err)
		return
	}
	fmt.Fprintf(w, "To sign in to the admin, open this within %.0f minutes. It works once.\n\n%s\n\n",
		signin.LinkLife.Minutes(), link)
}
