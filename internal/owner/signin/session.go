package signin

import (
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"time"

	"paidonce/internal/db"
)

// IsPassword reports whether a guess is right. If there is no password, none is.
func (ts *Tokens) IsPassword(guess string) bool {
	// Comparing hashes, which all have one length, keeps the time taken from revealing the password's length.
	given, wanted := sha256.Sum256([]byte(guess)), sha256.Sum256([]byte(ts.Password))
	return hmac.Equal(given[:], wanted[:]) && ts.Password != ""
}

// seal ties a session to today's password.
func (ts *Tokens) seal(t Token) string {
	mac := hmac.New(sha256.New, []byte(ts.Password))
	mac.Write([]byte(t))
	return hex.EncodeToString(mac.Sum(nil))
}

// StartSession returns the token of a new session, and the token by which its browser will be known. That is the
// known one, unless it is empty.
//
// The owner needs the admin most when the disk is full, so a session that cannot be saved is kept in memory.
func (ts *Tokens) StartSession(ctx context.Context, known Token) (ofSession, ofBrowser Token) {
	ofSession, ofBrowser = newToken(), cmp.Or(known, newToken())
	err := ts.DB.Write(ctx, func(tx *db.Tx) error {
		if err := save(tx, session, ofSession, ts.seal(ofSession), SessionLife); err != nil {
			return err
		}
		return save(tx, browser, ofBrowser, "", BrowserLife)
	})
	if err != nil {
		ts.Log.Warn("cannot save a sign-in, so it lasts only until a restart", "error", err)
		ts.unsaved.Store(ofSession.digest(), ts.DB.Now().Add(SessionLife))
	}
	return ofSession, ofBrowser
}

// IsSession reports whether a token is that of an open session.
func (ts *Tokens) IsSession(ctx context.Context, t Token) (bool, error) {
	if expires, ok := ts.unsaved.Load(t.digest()); ok {
		return ts.DB.Now().Before(expires.(time.Time)), nil
	}
	row, err := find(ts.DB.Read(ctx), session, t, ts.DB.Now())
	if err != nil || row == nil {
		return false, err
	}
	if hmac.Equal([]byte(row.seal), []byte(ts.seal(t))) {
		return true, nil
	}
	// The password has changed since this session began, and so since every earlier one. Deleting them keeps them
	// closed even if the old password comes back.
	err = ts.DB.Write(ctx, func(tx *db.Tx) error {
		return tx.Exec(`DELETE FROM admin_tokens WHERE kind = ? AND seq <= ?`, session, row.seq)
	})
	if err != nil {
		ts.Log.Warn("cannot delete the sessions of an old password", "error", err)
	}
	return false, nil
}

// EndSession closes a session for good.
func (ts *Tokens) EndSession(ctx context.Context, t Token) error {
	_, wasUnsaved := ts.unsaved.LoadAndDelete(t.digest())
	if wasUnsaved {
		return nil
	}
	return ts.DB.Write(ctx, func(tx *db.Tx) error {
		_, err := remove(tx, session, t)
		return err
	})
}

// IsKnownBrowser reports whether a token is that of a browser that has signed in before, under any password.
func (ts *Tokens) IsKnownBrowser(ctx context.Context, t Token) (bool, error) {
	row, err := find(ts.DB.Read(ctx), browser, t, ts.DB.Now())
	return row != nil, err
}
