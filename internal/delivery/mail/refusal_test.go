package mail

import "testing"

func TestOnlyARefusedRecipientIsFinal(t *testing.T) {
	for reply, want := range map[string]bool{
		"550 5.1.1 <a@example.com>: Recipient address rejected: User unknown in relay recipient table": true,
		"550 5.1.1 The email account that you tried to reach does not exist":                           true,
		"550 5.1.1 <sender@relay.example.com> unknown":                                                 true,
		"501 5.1.3 Bad recipient address syntax":                                                       true,
		"550 No such user here":                                                                        true,
		"550 Unrouteable address":                                                                      true,

		"554 5.7.1 <a@example.com>: Relay access denied":                               false,
		"554 5.7.1 <a@example.com>: Recipient address rejected: Access denied":         false,
		"553 5.7.1 <shop@example.com>: Sender address rejected: not owned by user":     false,
		"550 5.1.0 <shop@example.com>: Sender address rejected: User unknown":          false,
		"550 5.1.1 <shop@example.com>: Sender address rejected: User unknown in table": false,
		"550 5.4.5 Daily user sending quota exceeded":                                  false,
		"554 Message rejected: Email address is not verified":                          false,
		"550 relay not permitted":                                                      false,
		"550 User has exceeded its hourly limit":                                       false,
		"550 Not today":                                                                false,
	} {
		if have := refusesRecipient(reply); have != want {
			t.Errorf("%q is taken as final: %t", reply, have)
		}
	}
}
