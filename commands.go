package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"runtime/debug"
	"time"

	"github.com/spf13/cobra"

	"paidonce/internal/cli"
	"paidonce/internal/config"
	"paidonce/internal/db"
	"paidonce/internal/demo"
	"paidonce/internal/parts"
	"paidonce/internal/web"
)

// execute runs a command line and returns its exit code.
func execute(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	log := cli.NewLogger(stderr)
	serveCommand := &cobra.Command{
		Use:   "serve",
		Short: "Receive Stripe's webhooks and act on them (the default)",
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return serve(cmd.Context(), log, stderr) },
	}
	root := &cobra.Command{
		Use: "paidonce",
		Long: "paidonce turns Stripe's webhooks into exactly one order, one receipt and one message to your app.\n" +
			"Settings come from the environment and from ./.env. To look around with none, run: paidonce demo",
		RunE: serveCommand.RunE,
	}
	root.AddCommand(serveCommand, demo.Command(startDemo), demo.DevCommand(startDemo, log))
	return cli.Execute(ctx, root, cli.Env{Stdout: stdout, Stderr: stderr, Config: config.Load,
		Open: func(ctx context.Context, c *config.Config, create bool) (*parts.Parts, io.Closer, error) {
			return openShop(ctx, c, create, log)
		}}, args)
}

// serve runs a server until ctx ends.
func serve(ctx context.Context, log *slog.Logger, stderr io.Writer) error {
	c, err := config.Load()
	if err != nil {
		return err
	}
	// The live heap is only a few megabytes, so under load Go's default of 100
	// would have the collector running nearly all the time. The soft limit is far
	// above any live heap. It only keeps the garbage from a flood of huge bodies
	// within a 256 MB machine.
	if os.Getenv("GOGC")+os.Getenv("GOMEMLIMIT") == "" {
		debug.SetGCPercent(200)
		debug.SetMemoryLimit(128 << 20)
	}
	s, err := startServer(c, log, time.Now)
	if err != nil {
		return err
	}
	debug.FreeOSMemory() // what start-up used; an idle server would otherwise never collect it
	cli.Announce(stderr, log, c, s.url)
	cli.OfferLink(ctx, stderr, s.Parts, s.url)
	select {
	case <-ctx.Done():
		log.Info("stopping")
	case err = <-s.failed:
	}
	return errors.Join(err, s.Close())
}

func startDemo(c *config.Config, log *slog.Logger, now func() time.Time, extra ...web.Route) (demo.Server, error) {
	s, err := startServer(c, log, now, extra...)
	if err != nil {
		return demo.Server{}, err
	}
	return demo.Server{Parts: s.Parts, URL: s.url, Close: s.Close}, nil
}

// openShop opens the database for a command, which may run beside a server.
func openShop(ctx context.Context, c *config.Config, create bool, log *slog.Logger) (*parts.Parts, io.Closer, error) {
	if _, err := os.Stat(c.DB); !create && errors.Is(err, fs.ErrNotExist) {
		return nil, nil, fmt.Errorf("there is no database at %s. Run this where the server runs, or set PAIDONCE_DB", c.DB)
	}
	if err := migrateForCommand(ctx, c.DB); err != nil {
		return nil, nil, err
	}
	st, err := openStore(ctx, c.DB, log, time.Now)
	if err != nil {
		return nil, nil, err
	}
	s, err := parts.Assemble(ctx, c, st.DB, log)
	if err != nil {
		return nil, nil, cmp.Or(err, st.Close())
	}
	return s, st, nil
}

// migrateForCommand brings the database up to date, unless a server is running on it.
func migrateForCommand(ctx context.Context, path string) error {
	current, err := db.IsCurrent(ctx, path)
	if db.DiskFailed(err) && db.MakeRoomToOpen(path) == nil {
		current, err = db.IsCurrent(ctx, path)
	}
	if err != nil || current {
		return err
	}
	unlock, err := db.Lock(path)
	if errors.Is(err, db.ErrInUse) {
		return fmt.Errorf("the server that is running on %s is an older paidonce than this one, and the database was left untouched. "+
			"Restart the server with this version first", path)
	} else if err != nil {
		return err
	}
	return errors.Join(db.Migrate(ctx, path), unlock())
}
