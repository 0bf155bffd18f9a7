package admin

import (
	"net/http"
	"sync"
	"sync/atomic"

	"paidonce/internal/ledger"
	"paidonce/internal/outbox/alert"
	"paidonce/internal/owner/signin"
)

// session is what is kept in memory for a browser that is signed in.
type session struct {
	notice atomic.Pointer[notice] // for its next page
	taps   taps
}

// A notice is the outcome of an action, which the next page shows once.
type notice struct {
	Text      string
	Tone      tone
	Dismissed alert.ID       // if it is set, the notice offers to bring this alert back
	Shipped   ledger.OrderID // if it is set, the notice offers to mark this order as not shipped
}

type sessionKey struct{}

// sessionOf returns the session of a request that has passed signedIn, and otherwise nil.
func sessionOf(r *http.Request) *session {
	s, _ := r.Context().Value(sessionKey{}).(*session)
	return s
}

// findSession returns the session that a request's cookie opens, or nil.
func (a *admin) findSession(r *http.Request) (*session, error) {
	token := tokenIn(r, sessionCookie)
	open, err := a.Tokens.IsSession(r.Context(), token)
	if err != nil || !open {
		return nil, err
	}
	return a.sessions.get(token), nil
}

// sessions holds the sessions that have been seen lately. Whether one is still open is for signin.Tokens to say.
type sessions struct {
	mu      sync.Mutex
	byToken map[signin.Token]*session
}

func (s *sessions) get(token signin.Token) *session {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.byToken[token] != nil {
		return s.byToken[token]
	}
	// With this many, most have ended. Forgetting them all costs at most a notice that was about to be shown.
	if s.byToken == nil || len(s.byToken) >= 4*signin.MaxTokens {
		s.byToken = map[signin.Token]*session{}
	}
	s.byToken[token] = &session{}
	return s.byToken[token]
}
