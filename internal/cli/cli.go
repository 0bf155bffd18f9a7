// Package cli is the commands that look at a shop and mend it from a terminal.
// They work beside a running server.
package cli

import (
	"context"
	"fmt"
	"io"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"paidonce/internal/config"
	"paidonce/internal/parts"
)

// Env is what commands are given.
type Env struct {
	Stdout, Stderr io.Writer
	Config         func() (*config.Config, error)
	// Open opens the database. Unless create is set, it must exist.
	Open func(ctx context.Context, c *config.Config, create bool) (*parts.Parts, io.Closer, error)
}

// The exit codes.
const (
	exitOK     = 0
	exitFailed = 1
	exitUsage  = 2
)

// Execute adds the commands to root, runs a command line and returns its exit code.
func Execute(ctx context.Context, root *cobra.Command, env Env, args []string) int {
	root.AddCommand(env.status(), env.orders(), env.sources(), env.events(), env.retry(), env.replay(), env.export(),
		env.doctor(), env.importSales(), env.rebuild(), env.backup(), env.restore(), env.erase(), env.version())
	root.AddCommand(env.credits(), env.adminLink())
	root.Version = thisBuild().String()
	root.SetVersionTemplate("{{.Version}}\n")
	root.SetArgs(args)
	root.SetOut(env.Stdout)
	root.SetErr(env.Stderr)
	root.SilenceErrors, root.SilenceUsage, root.CompletionOptions.HiddenDefaultCmd = true, true, true
	understood := false
	root.PersistentPreRun = func(*cobra.Command, []string) { understood = true }

	cmd, err := root.ExecuteContextC(ctx)
	switch {
	case err == nil:
		return exitOK
	case !understood:
		fmt.Fprintf(env.Stderr, "paidonce: %v\nUsage: %s\nSee: %s --help\n", err, cmd.UseLine(), cmd.CommandPath())
		return exitUsage
	}
	fmt.Fprintf(env.Stderr, "paidonce: %v\n", err)
	return exitFailed
}

type action func(ctx context.Context, s *parts.Parts, args []string) error

// withShop makes a command's RunE of an action on an existing database.
func (env Env) withShop(do action) func(*cobra.Command, []string) error {
	return env.opening(false, do)
}

func (env Env) opening(create bool, do action) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		c, err := env.Config()
		if err != nil {
			return err
		}
		s, closer, err := env.Open(cmd.Context(), c, create)
		if err != nil {
			return err
		}
		defer closer.Close()
		return do(cmd.Context(), s, args)
	}
}

// printer writes a command's result: for a script if --json is given, else for a person.
type printer func(result any, text func(w io.Writer)) error

// printer gives a command the --json flag.
func (env Env) printer(cmd *cobra.Command) printer {
	asJSON := cmd.Flags().Bool("json", false, "print JSON, for scripts")
	return func(result any, text func(io.Writer)) error {
		if !*asJSON {
			text(env.Stdout)
			return nil
		}
		return json.MarshalEncode(jsontext.NewEncoder(env.Stdout, jsontext.WithIndent("  "), jsontext.AllowInvalidUTF8(true)), result, json.Deterministic(true))
	}
}
