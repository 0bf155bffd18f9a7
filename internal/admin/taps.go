package admin

import (
	"sync"
	"time"
)

// doubleTap is how soon after one tap a second one is taken for an accident. The style sheet makes the page that
// follows an action ignore taps for as long, which also covers its links.
const doubleTap = 800 * time.Millisecond

// A tap is one press of a button, and what came of it.
type tap struct {
	at time.Time
	// offer names the button, the form's values and the showing of the page, if the form says when it was offered.
	offer string

	done chan struct{} // closed once the fields below are set
	back string        // the page to return to
	told notice
	err  error
}

// taps recognises the second tap of a double tap in one browser. It cannot go by what was pressed, because the
// page may have reloaded in between and put any other button under the finger. So it goes by the time.
type taps struct {
	mu   sync.Mutex
	last *tap
}

// begin records a tap, whose done channel the caller must close. For a repeat, it returns the earlier tap instead.
func (t *taps) begin(now time.Time, offer string) (_ *tap, isRepeat bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.last != nil && t.last.isRepeatedBy(now, offer) {
		return t.last, true
	}
	t.last = &tap{at: now, offer: offer, done: make(chan struct{})}
	return t.last, false
}

// repeated returns the tap that one at this time would be a repeat of, or nil.
func (t *taps) repeated(now time.Time) *tap {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.last != nil && t.last.isRepeatedBy(now, "") {
		return t.last
	}
	return nil
}

func (t *tap) isRepeatedBy(now time.Time, offer string) bool {
	select {
	case <-t.done:
	default:
		return true // The owner has not yet been told how the first tap went.
	}
	if t.err != nil {
		return false // The page asked them to try again.
	}
	return now.Sub(t.at).Abs() < doubleTap || offer != "" && offer == t.offer
}
