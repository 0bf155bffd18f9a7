package admin

import (
	"crypto/rand"
	"crypto/sha256"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

const (
	sessionLife = 7 * 24 * time.Hour
	maxSessions = 64
)

// session is one browser that has given the password.
type session struct {
	digest  [sha256.Size]byte // Hashes are compared, so the time taken reveals nothing about the token.
	expires time.Time
	notice  atomic.Pointer[notice] // for its next page
}

// A notice is the outcome of an action, which the next page shows once.
type notice struct {
	Text string
	Tone tone
}

// sessions are kept in memory only. Changing the password needs a restart, which therefore signs everyone out, and
// a stolen backup holds no session to sign in with.
type sessions struct {
	mu   sync.Mutex
	open []*session // oldest first
}

// start opens a session and returns its token. It ends the oldest if there are too many.
func (s *sessions) start(now time.Time) string {
	token := rand.Text()
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.open) == maxSessions {
		s.open = slices.Delete(s.open, 0, 1)
	}
	s.open = append(s.open, &session{digest: sha256.Sum256([]byte(token)), expires: now.Add(sessionLife)})
	return token
}

// find returns the session that a token opens, or nil.
func (s *sessions) find(token string, now time.Time) *session {
	digest := sha256.Sum256([]byte(token))
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, open := range s.open {
		if open.digest == digest && now.Before(open.expires) {
			return open
		}
	}
	return nil
}

func (s *sessions) end(ended *session) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.open = slices.DeleteFunc(s.open, func(open *session) bool { return open == ended })
}
