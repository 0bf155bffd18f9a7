package api

import (
	"net/netip"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"paidonce/internal/benefit/license"
)

const (
	// Each caller of the licence routes may make a burst of requests, and then a few a second.
	requestBurst      = 120
	requestsPerSecond = 2

	// maxCallers bounds the memory that allowances take.
	maxCallers = 20_000
)

// A caller is an address, a licence key, or one device with its key.
type caller struct {
	address netip.Prefix
	key     string
	device  license.Digest
}

// allowances limits how often each caller may ask. The zero value is ready to use.
type allowances struct {
	mu       sync.Mutex
	byCaller map[caller]*rate.Limiter
}

// take reports whether a caller may make one more request.
func (a *allowances) take(who caller, now time.Time) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	allowance := a.byCaller[who]
	if allowance == nil {
		// Starting afresh gives each caller another burst. Refusing new callers would let a crowd shut buyers out.
		if a.byCaller == nil || len(a.byCaller) >= maxCallers {
			a.byCaller = map[caller]*rate.Limiter{}
		}
		allowance = rate.NewLimiter(requestsPerSecond, requestBurst)
		a.byCaller[who] = allowance
	}
	return allowance.AllowN(now, 1)
}
