package signin

import (
	"context"
	"errors"

	"paidonce/internal/db"
)

// LinkPath is the page that a sign-in link opens.
const LinkPath = "/admin/sign-in/link"

// ErrDeadLink reports a link that has been used, has expired or was never issued.
var ErrDeadLink = errors.New("the link has been used or has expired")

// NewLink returns a link that signs one browser in to the server at serverURL. It must never be logged.
func (ts *Tokens) NewLink(ctx context.Context, serverURL string) (string, error) {
	token := newToken()
	err := ts.DB.Write(ctx, func(tx *db.Tx) error { return save(tx, link, token, "", LinkLife) })
	if err != nil {
		return "", err
	}
	return serverURL + LinkPath + "?token=" + string(token), nil
}

// CheckLink returns ErrDeadLink unless a link's token can still be used.
func (ts *Tokens) CheckLink(ctx context.Context, t Token) error {
	row, err := find(ts.DB.Read(ctx), link, t, ts.DB.Now())
	if err == nil && row == nil {
		return ErrDeadLink
	}
	return err
}

// UseLink uses a link up. Of all who present it, one succeeds and the others get ErrDeadLink.
func (ts *Tokens) UseLink(ctx context.Context, t Token) error {
	// Reading first keeps a stranger's guesses away from the writer.
	if err := ts.CheckLink(ctx, t); err != nil {
		return err
	}
	return ts.DB.Write(ctx, func(tx *db.Tx) error {
		removed, err := remove(tx, link, t)
		if err == nil && !removed {
			return ErrDeadLink
		}
		return err
	})
}
