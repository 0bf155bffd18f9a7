package health

import (
	"fmt"
	"net/http"

	"paidonce/internal/outbox/alert"
	"paidonce/internal/shop"
	"paidonce/internal/web"
)

// ServeHTTP answers /healthz with "ok", or with a line for each trouble.
//
// A proxy stops routing to a server whose check fails, and on a full disk the
// API and the admin pages still work. So a trouble gets 200, and 503 only with
// ?strict, which is for an uptime monitor.
func (m *Monitor) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if _, err := shop.ReadState(m.DB.Read(r.Context())); err != nil {
		web.Error(w, http.StatusServiceUnavailable, "unhealthy", "The database cannot be read.")
		return
	}
	troubles := m.troubles()
	if len(troubles) == 0 {
		fmt.Fprintln(w, "ok")
		return
	}
	if r.URL.Query().Has("strict") {
		w.WriteHeader(http.StatusServiceUnavailable)
	}
	for _, kind := range troubles {
		fmt.Fprintln(w, kind)
	}
}

func (m *Monitor) troubles() (kinds []alert.Kind) {
	if m.full() {
		kinds = append(kinds, alert.DiskFull)
	} else if m.diskLow.holds.Load() {
		kinds = append(kinds, alert.DiskLow)
	}
	if m.replicaBehind.holds.Load() {
		kinds = append(kinds, alert.ReplicaBehind)
	}
	return kinds
}
