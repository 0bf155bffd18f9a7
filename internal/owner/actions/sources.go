package actions

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"paidonce/internal/db"
	"paidonce/internal/ledger"
)

// AcceptSource makes another app's sales the shop's own, and fulfils those that waited.
func (a Actions) AcceptSource(ctx context.Context, name string) (Result, error) {
	return a.decideSource(ctx, name, ledger.Accepted,
		"%s is accepted. Its sales are now orders, and the server fulfils those that waited.")
}

// IgnoreSource keeps another app's sales apart, and ends the question about it.
func (a Actions) IgnoreSource(ctx context.Context, name string) (Result, error) {
	return a.decideSource(ctx, name, ledger.Ignored, "%s is ignored. Its sales are kept apart, and nothing is sent for them.")
}

func (a Actions) decideSource(ctx context.Context, name string, decision ledger.Decision, done string) (Result, error) {
	return a.write(ctx, func(tx *db.Tx) (Result, error) {
		sources, err := a.Ledger.Sources(tx)
		if err != nil {
			return Result{}, err
		}
		i := slices.IndexFunc(sources, func(s ledger.KnownSource) bool { return string(s.Name) == name })
		if i < 0 {
			i = slices.IndexFunc(sources, func(s ledger.KnownSource) bool { return asTyped(string(s.Name)) == asTyped(name) })
		}
		if i < 0 {
			return Result{}, Refusal(fmt.Sprintf("No sale has come from %q. `paidonce sources` lists the names.", name))
		}
		source := sources[i]
		result := Result{Text: fmt.Sprintf(done, source.Name)}
		switch {
		case source.Decision == ledger.Listed && decision == ledger.Accepted:
			return Result{}, Refusal(fmt.Sprintf(
				"%s is in PAIDONCE_IGNORE. Take it out of that setting, restart the server and run `paidonce rebuild`.", source.Name))
		case source.Decision == ledger.Listed || source.Decision == decision:
			return result, nil
		}
		result.Changed = true
		return result, a.Ledger.DecideSource(tx, source.Name, decision)
	})
}

// asTyped drops from a source's name what people leave out or add when they type or paste it.
func asTyped(name string) string {
	name = strings.ToLower(strings.Trim(name, " \t\r\n\"'/"))
	return strings.TrimPrefix(strings.TrimPrefix(name, "https://"), "http://")
}
