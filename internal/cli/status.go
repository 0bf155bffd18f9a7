package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"paidonce/internal/ops/health"
	"paidonce/internal/outbox/alert"
	"paidonce/internal/owner"
	"paidonce/internal/owner/attention"
	"paidonce/internal/parts"
	"paidonce/internal/stripe"
)

// itemsInStatus is how many items of each kind status lists.
const itemsInStatus = 10

type statusReport struct {
	owner.Status
	DiskFree   int64             `json:"disk_free_bytes"`
	Replicated stripe.Time       `json:"replicated,omitzero"` // the replica holds all from before this
	Attention  []attention.Group `json:"attention"`
	Warnings   []string          `json:"warnings"`
}

func (env Env) status() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "status",
		Short:   "Show the shop in figures, and what needs attention",
		Example: "  paidonce status\n  paidonce status --check || echo 'look at the shop'",
		Args:    cobra.NoArgs,
	}
	check := cmd.Flags().Bool("check", false, "exit with 1 if anything needs attention")
	show := env.printer(cmd)
	cmd.RunE = env.withShop(func(ctx context.Context, s *parts.Parts, _ []string) error {
		q := s.DB.Read(ctx)
		status, statusErr := owner.ReadStatus(q, s.DB.Now())
		groups, groupsErr := s.Attention().Open(q, s.DB.Now(), itemsInStatus, alert.Kinds()...)
		warnings, err := s.Attention().Stranded(q)
		disk, diskErr := health.ReadDisk(s.DB.Path)
		replica, replicaErr := health.FindReplica(s.DB.Path)
		if err := errors.Join(statusErr, groupsErr, err, diskErr, replicaErr); err != nil {
			return err
		}
		report := statusReport{Status: status, DiskFree: disk.Free, Attention: groups, Warnings: warnings}
		if replica != nil {
			report.Replicated = stripe.Time(replica.Confirmed.Unix())
		}
		err = show(report, report.write)
		if err == nil && *check && len(groups)+len(warnings) > 0 {
			return errors.New("something needs attention")
		}
		return err
	})
	return cmd
}

func (r statusReport) write(w io.Writer) {
	when := func(t stripe.Time) any {
		if t == 0 {
			return "never"
		}
		return t.UTC()
	}
	var replicated any = "no replica"
	if r.Replicated != 0 {
		replicated = r.Replicated.UTC()
	}
	table{
		{"Mode", cmp.Or(r.Mode, "not decided yet")},
		{"Orders", r.Orders},
		{"Unmatched payments", r.Unmatched},
		{"Events", r.Events},
		{"Repeats absorbed", r.Repeats},
		{"Jobs pending", r.JobsPending},
		{"Jobs dead", r.JobsDead},
		{"Last event", when(r.LastEvent)},
		{"Last catch-up", when(r.CaughtUp)},
		{"Disk free", humanize.Bytes(uint64(r.DiskFree))},
		{"Replicated up to", replicated},
	}.writeTo(w)
	if len(r.Attention)+len(r.Warnings) == 0 {
		fmt.Fprintln(w, "\nNothing needs attention.")
	}
	for _, warning := range r.Warnings {
		fmt.Fprintf(w, "\n%s\n", warning)
	}
	for _, group := range r.Attention {
		writeItems(w, group.Data)
		if group.HasMore {
			fmt.Fprintln(w, "\nThere are more like this.")
		}
	}
}
