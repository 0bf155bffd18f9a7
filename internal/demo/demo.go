package demo

import (
	"log/slog"
	"time"

	"github.com/spf13/cobra"

	"paidonce/internal/config"
	"paidonce/internal/shop"
)

// Server is the real server, started by the root.
type Server struct {
	*shop.Shop
	URL   string
	Close func() error
}

// Start starts the real server.
type Start func(c *config.Config, log *slog.Logger, now func() time.Time) (Server, error)

func Command(start Start) *cobra.Command { return &cobra.Command{Use: "demo"} }
