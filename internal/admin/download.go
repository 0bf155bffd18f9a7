package admin

import (
	"cmp"
	"io"
	"net/http"

	"paidonce/internal/ledger"
	"paidonce/internal/owner/export"
	"paidonce/internal/owner/timeline"
)

func (a *admin) downloadOrders(w http.ResponseWriter, r *http.Request) {
	a.download(w, r, "orders", func(w io.Writer, period export.Period, status ledger.Status) error {
		return export.OrdersCSV(w, export.Orders(a.DB.Read(r.Context()), period, status))
	})
}

func (a *admin) downloadEntries(w http.ResponseWriter, r *http.Request) {
	a.download(w, r, "entries", func(w io.Writer, period export.Period, _ ledger.Status) error {
		return export.EntriesCSV(w, export.Entries(a.DB.Read(r.Context()), period))
	})
}

// download reads the download form, and sends what write writes as a CSV file.
func (a *admin) download(
	w http.ResponseWriter,
	r *http.Request,
	name string,
	write func(io.Writer, export.Period, ledger.Status) error,
) {
	status, statusErr := chosen(r, ledger.Statuses)
	period, periodErr := export.ParsePeriod(r.FormValue("from"), r.FormValue("to"))
	if err := cmp.Or(statusErr, periodErr); err != nil {
		a.fail(w, r, badRequest(timeline.Capital(err.Error())))
		return
	}
	w.Header().Set("Content-Type", "text/csv; charset=utf-8")
	w.Header().Set("Content-Disposition", `attachment; filename="`+name+a.DB.Now().Local().Format("-2006-01-02")+`.csv"`)
	if err := write(w, period, status); err != nil {
		a.Log.Warn("download cut short", "of", name, "error", err)
		panic(http.ErrAbortHandler) // so that the browser does not take half a file for the whole
	}
}
