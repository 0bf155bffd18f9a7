package cli

import (
	"cmp"
	"fmt"
	"io"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"
	sdk "github.com/stripe/stripe-go/v82"
)

// release is set by the linker: -X paidonce/internal/cli.release=v1.2.3.
var release string

type buildInfo struct {
	Version   string `json:"version"`
	Commit    string `json:"commit,omitzero"`
	Go        string `json:"go"`
	Platform  string `json:"platform"`
	StripeAPI string `json:"stripe_api"` // the version of our own requests
}

func (b buildInfo) String() string {
	return fmt.Sprintf("paidonce %s (%s, %s, Stripe API %s)", b.Version, b.Go, b.Platform, b.StripeAPI)
}

func thisBuild() buildInfo {
	b := buildInfo{
		Version:   release,
		Go:        runtime.Version(),
		Platform:  runtime.GOOS + "/" + runtime.GOARCH,
		StripeAPI: sdk.APIVersion,
	}
	if info, ok := debug.ReadBuildInfo(); ok {
		b.Version = cmp.Or(b.Version, info.Main.Version)
		for _, setting := range info.Settings {
			if setting.Key == "vcs.revision" {
				b.Commit = setting.Value
			}
		}
	}
	return b
}

func (env Env) version() *cobra.Command {
	cmd := &cobra.Command{Use: "version", Short: "Name this build", Args: cobra.NoArgs}
	show := env.printer(cmd)
	cmd.RunE = func(*cobra.Command, []string) error {
		b := thisBuild()
		return show(b, func(w io.Writer) { fmt.Fprintln(w, b) })
	}
	return cmd
}
