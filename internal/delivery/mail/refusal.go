package mail

import (
	"regexp"
	"slices"
)

var (
	enhancedCode = regexp.MustCompile(`\b5\.\d{1,3}\.\d{1,3}\b`)
	mailAddress  = regexp.MustCompile(`\S+@\S+`)

	// These enhanced status codes say that a mailbox or its domain is unknown, malformed, gone or disabled.
	recipientCodes = []string{"5.1.1", "5.1.2", "5.1.3", "5.1.6", "5.1.10", "5.2.1"}
	// These say nothing of the cause, so the reply's words must.
	vagueCodes = []string{"", "5.0.0", "5.1.0", "5.5.0"}

	recipientWords = regexp.MustCompile(`(?i)recipient|user|mailbox|unrouteable`)
	senderWords    = regexp.MustCompile(`(?i)sender|sending|\bfrom\b|relay(ing| access| not)|auth|log ?in|verif|` +
		`denied|quota|limit|\brate\b|too many|block|spam|polic|suspend`)
)

// refusesRecipient reports whether a 5xx reply to RCPT TO is about the recipient. Many servers put off their checks
// of the sender, the sign-in and the quota until then, and Postfix even words those as "Recipient address rejected".
// A reply that leaves doubt is taken to be about the sender, because a needless retry loses no mail.
func refusesRecipient(reply string) bool {
	reply = mailAddress.ReplaceAllString(reply, "")
	if senderWords.MatchString(reply) {
		return false
	}
	code := enhancedCode.FindString(reply)
	if slices.Contains(vagueCodes, code) {
		return recipientWords.MatchString(reply)
	}
	return slices.Contains(recipientCodes, code)
}
