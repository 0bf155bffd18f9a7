package cli

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"paidonce/internal/db"
	"paidonce/internal/inbox"
	"paidonce/internal/job"
	"paidonce/internal/outbox"
	"paidonce/internal/owner/actions"
	"paidonce/internal/owner/search"
	"paidonce/internal/owner/timeline"
	"paidonce/internal/parts"
	"paidonce/internal/stripe"
)

const serverDoesTheWork = "The server does the work: within a second if it is running, and otherwise when it starts."

// actionOutcome is the result of an action on one ID.
type actionOutcome struct {
	ID string `json:"id"`
	actions.Result
	Failed bool `json:"failed"`
}

// actOnEach runs an action on each ID and prints the results. It carries on after a failure, and returns an error at
// the end if any action failed.
func actOnEach(ids []string, show printer, act func(id string) (actions.Result, error)) error {
	var results []actionOutcome
	var t table
	failed := 0
	for _, id := range ids {
		id = search.Clean(id)
		result, err := act(id)
		if errors.Is(err, db.ErrNotFound) {
			err = errors.New("Nothing that this command takes has this ID.")
		}
		if err != nil {
			result = actions.Result{Text: err.Error()}
			failed++
		}
		results = append(results, actionOutcome{ID: id, Result: result, Failed: err != nil})
		t.row(id, result.Text)
	}
	if err := show(results, func(w io.Writer) { t.writeTo(w) }); err != nil || failed == 0 {
		return err
	}
	return fmt.Errorf("%d of %d could not be done", failed, len(ids))
}

func (env Env) retry() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "retry (ID... | --all)",
		Short: "Run failing or dead work again now",
		Long: "Run work that is failing or dead again now. " +
			"An ID is that of an event, a message, a job as status prints it,\n" +
			"or an order or payment, which stands for all its stuck work.\n" + serverDoesTheWork,
		Example: "  paidonce retry --all\n  paidonce retry evt_123 callback-42",
	}
	all := cmd.Flags().Bool("all", false, "retry everything that is failing or dead")
	cmd.Args = func(_ *cobra.Command, args []string) error {
		if *all == (len(args) > 0) {
			return errors.New("give either the IDs to retry or --all")
		}
		return nil
	}
	show := env.printer(cmd)
	cmd.RunE = env.withShop(func(ctx context.Context, s *parts.Parts, args []string) error {
		act := s.Actions()
		if *all {
			return actOnEach([]string{"all"}, show, func(string) (actions.Result, error) { return act.RetryAll(ctx) })
		}
		return actOnEach(args, show, func(id string) (actions.Result, error) {
			keys, err := jobsOf(s.DB.Read(ctx), id)
			result := actions.Result{Text: "There is nothing to retry."}
			for _, key := range keys {
				r, retryErr := act.Retry(ctx, key)
				err = errors.Join(err, retryErr)
				if !result.Changed {
					result = r
				}
			}
			return result, err
		})
	})
	return cmd
}

// jobsOf returns the jobs that an ID stands for, or db.ErrNotFound.
func jobsOf(q db.Querier, id string) (keys []job.Key, err error) {
	if key, err := job.ParseKey(id); err == nil {
		_, err := job.Get(q, key)
		return []job.Key{key}, err
	}
	if e, err := inbox.Get(q, stripe.ID(id)); !errors.Is(err, db.ErrNotFound) {
		return []job.Key{e.Job()}, err
	}
	if m, err := outbox.GetMessage(q, id); !errors.Is(err, db.ErrNotFound) {
		return []job.Key{m.Job()}, err
	}
	// A payment has no sale until one of its events gets through.
	events, err := inbox.UnfinishedAbout(q, stripe.ID(id))
	if err != nil {
		return nil, err
	}
	for _, e := range events {
		keys = append(keys, e.Job())
	}
	sale, err := search.Sale(q, id)
	if errors.Is(err, db.ErrNotFound) && len(keys) > 0 {
		return keys, nil
	} else if err != nil {
		return nil, err
	}
	t, err := timeline.OfSale(q, sale)
	if err != nil {
		return nil, err
	}
	for _, j := range t.Stuck {
		keys = append(keys, j.Key)
	}
	return keys, nil
}

func (env Env) replay() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "replay EVENT...",
		Short: "Take events through the ledger again",
		Long: "Take stored events through the ledger again. " +
			"No order, message or mail is repeated.\n" + serverDoesTheWork,
		Example: "  paidonce replay evt_123",
		Args:    cobra.MinimumNArgs(1),
	}
	show := env.printer(cmd)
	cmd.RunE = env.withShop(func(ctx context.Context, s *parts.Parts, args []string) error {
		return actOnEach(
			args,
			show,
			func(id string) (actions.Result, error) { return s.Actions().Replay(ctx, stripe.ID(id)) },
		)
	})
	return cmd
}
