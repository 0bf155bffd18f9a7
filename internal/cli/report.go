package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"

	"paidonce/internal/db"
	"paidonce/internal/owner/attention"
	"paidonce/internal/owner/timeline"
	"paidonce/internal/text"
)

func writeItems(w io.Writer, items []attention.Item) {
	for _, item := range items {
		fmt.Fprintf(w, "\n! %s\n  %s\n", item.Title, text.Line(item.Text))
		if id := cmp.Or(string(item.Order), string(item.Object)); id != "" {
			fmt.Fprintf(w, "  See: paidonce orders %s\n", text.Line(id))
		} else if item.Event != "" {
			fmt.Fprintf(w, "  See: paidonce events %s\n", text.Line(string(item.Event)))
		}
		if item.Source != "" {
			fmt.Fprintf(w, "  Decide: paidonce sources accept|ignore %s\n", text.Line(item.Source))
		}
		if item.Job != "" {
			fmt.Fprintf(w, "  Run it now: paidonce retry %s\n", item.Job)
		}
	}
}

func writeTimeline(w io.Writer, entries []timeline.Entry) {
	var t table
	for _, e := range entries {
		if e.Times > 1 {
			e.Text += fmt.Sprintf(" (%d times)", e.Times)
		}
		t.row(e.At, e.Title, e.Text)
	}
	t.section(w, "Timeline")
}

func writeMore(w io.Writer, last string) {
	fmt.Fprintf(w, "\nThere are more: add --after %s\n", text.Line(last))
}

// noSuch replaces db.ErrNotFound with an error that names what was looked for. It returns other errors unchanged.
func noSuch(err error, what, id string) error {
	if errors.Is(err, db.ErrNotFound) {
		return fmt.Errorf("there is no %s %q", what, id)
	}
	return err
}
