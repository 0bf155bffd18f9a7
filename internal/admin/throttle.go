package admin

import (
	"hash/maphash"
	"net/netip"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"paidonce/internal/owner/signin"
)

const (
	freeGuesses = 5
	guessEvery  = time.Minute
)

// throttle limits how often a wrong password may be tried. Requests that are already signed in are never throttled.
//
// A browser that has signed in before has an allowance of its own, which no stranger can use up, even one who comes
// through the same proxy. Any other shares the allowance of its client address. Addresses are hashed into a fixed
// number of rate limiters, which bounds both the memory used and the guesses of all addresses together. The hash has a
// random seed, so a stranger cannot choose an address that shares the owner's limiter.
type throttle struct {
	mu         sync.Mutex
	seed       maphash.Seed
	allowances map[guesser]*rate.Limiter
}

// A guesser is a known browser, or else one of the groups that addresses are hashed into.
type guesser struct {
	browser signin.Token
	group   uint64
}

const addressGroups = 1024

func newThrottle() *throttle {
	return &throttle{seed: maphash.MakeSeed(), allowances: map[guesser]*rate.Limiter{}}
}

// admit reports whether a guess may be answered. Only a wrong one is counted. The browser is empty unless it is known.
func (t *throttle) admit(browser signin.Token, client netip.Prefix, right bool, now time.Time) bool {
	who := guesser{browser: browser}
	if browser == "" {
		who.group = maphash.Comparable(t.seed, client) % addressGroups
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	allowance := t.allowances[who]
	if right {
		return allowance == nil || allowance.TokensAt(now) >= 1
	}
	if allowance == nil {
		allowance = rate.NewLimiter(rate.Every(guessEvery), freeGuesses)
		t.allowances[who] = allowance
	}
	return allowance.AllowN(now, 1)
}
