package cli

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"paidonce/internal/db"
	"paidonce/internal/text"
)

// table lines up rows of cells, each made harmless for a terminal.
type table [][]any

func (t *table) row(cells ...any) { *t = append(*t, cells) }

// fact adds a row for a value, unless that is empty.
func (t *table) fact(name string, value any) {
	if fmt.Sprint(value) != "" {
		t.row(name, value)
	}
}

func (t table) writeTo(w io.Writer) {
	columns := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	for _, cells := range t {
		texts := make([]string, len(cells))
		for i, cell := range cells {
			if at, ok := cell.(time.Time); ok {
				cell = at.Local().Format(time.DateTime)
			}
			texts[i] = text.Line(fmt.Sprint(cell))
		}
		fmt.Fprintln(columns, strings.Join(texts, "\t"))
	}
	columns.Flush()
}

// section writes a table under a heading, unless it is empty.
func (t table) section(w io.Writer, heading string) {
	if len(t) > 0 {
		fmt.Fprintf(w, "\n%s\n", heading)
		t.writeTo(w)
	}
}

// choiceFlag is a flag that takes one of some words, in any letter case.
type choiceFlag[S ~string] struct {
	chosen  *S
	choices []S
}

// choice gives a command a choiceFlag.
func choice[S ~string](cmd *cobra.Command, name string, choices []S) *S {
	f := choiceFlag[S]{new(S), choices}
	cmd.Flags().Var(f, name, "only those that are "+f.list())
	return f.chosen
}

func (f choiceFlag[S]) list() string {
	return strings.ReplaceAll(strings.Trim(fmt.Sprint(f.choices), "[]"), " ", ", ")
}

func (choiceFlag[S]) Type() string     { return "word" }
func (f choiceFlag[S]) String() string { return string(*f.chosen) }

func (f choiceFlag[S]) Set(text string) error {
	*f.chosen = S(strings.ToLower(strings.TrimSpace(text)))
	if !slices.Contains(f.choices, *f.chosen) {
		return fmt.Errorf("choose one of %s", f.list())
	}
	return nil
}

// paging gives a command --limit and --after, and checks them with its arguments.
func paging(cmd *cobra.Command) *db.Page {
	page := new(db.Page)
	cmd.Flags().IntVar(&page.Limit, "limit", 20, fmt.Sprintf("how many to list, up to %d", db.MaxLimit))
	cmd.Flags().StringVar(&page.After, "after", "", "list those older than this `ID`")
	cmd.Args = cobra.MatchAll(cmd.Args, func(*cobra.Command, []string) error {
		if page.Limit < 1 || page.Limit > db.MaxLimit {
			return fmt.Errorf("--limit must be from 1 to %d", db.MaxLimit)
		}
		return nil
	})
	return page
}
