package cli

import (
	"context"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"paidonce/internal/ops/backup"
)

func (env Env) backup() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "backup FILE",
		Short: "Copy the database to a new file, also while the server runs",
		Long: "Copy the database as it is at one moment to FILE, which must not exist.\n" +
			"The copy is checked before it gets its name, and only you can read it.",
		Example: "  paidonce backup shop-$(date +%F).db",
		Args:    cobra.ExactArgs(1),
	}
	show := env.printer(cmd)
	cmd.RunE = env.withPaths(func(ctx context.Context, database, file string) error {
		contents, err := backup.Save(ctx, database, file)
		if err != nil {
			return err
		}
		return show(
			contents,
			func(w io.Writer) { fmt.Fprintf(w, "Saved and checked %s.\n%s\n", file, describeContents(contents)) },
		)
	})
	return cmd
}

func (env Env) restore() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "restore FILE",
		Short: "Make the database from a backup; the server must be stopped",
		Long: "Check the backup FILE and put a copy of it at PAIDONCE_DB.\n" +
			"A database that is already there is not destroyed: it moves to a folder beside it.",
		Args: cobra.ExactArgs(1),
	}
	show := env.printer(cmd)
	cmd.RunE = env.withPaths(func(ctx context.Context, database, file string) error {
		restored, err := backup.Restore(ctx, file, database)
		if err != nil {
			return err
		}
		return show(restored, func(w io.Writer) {
			fmt.Fprintf(w, "Restored %s to %s.\n%s\n", file, database, describeContents(restored.Contents))
			if restored.SetAside != "" {
				fmt.Fprintf(
					w,
					"The database that was there is kept as %s. To go back, restore that file.\n",
					restored.SetAside,
				)
			}
			fmt.Fprintln(
				w,
				"Start the server. With STRIPE_SECRET_KEY it fetches the events since the backup, "+
					"and sends their messages again under the same IDs.",
			)
		})
	})
	return cmd
}

// withPaths builds the RunE of a command that works on PAIDONCE_DB and a FILE argument. It ignores mistakes in the
// other settings, so that they cannot prevent a backup or a restore.
func (env Env) withPaths(do func(ctx context.Context, database, file string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		c, err := env.Config()
		if c == nil {
			return err
		}
		return do(cmd.Context(), c.DB, args[0])
	}
}

func describeContents(c backup.Contents) string {
	text := fmt.Sprintf("Orders: %d. Events: %d", c.Orders, c.Events)
	if c.LastEvent != 0 {
		text += ", the last received on " + c.LastEvent.UTC().Format("2 January 2006, 15:04 MST")
	}
	return text + "."
}
