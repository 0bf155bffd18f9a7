package inbox

import (
	"strings"

	"paidonce/internal/ledger"
)

// ListenCommand returns the Stripe CLI command that forwards our events to a server.
func ListenCommand(serverURL string) string {
	var types []string
	for _, t := range ledger.EventTypes() {
		types = append(types, string(t))
	}
	return "stripe listen --forward-to " + strings.TrimPrefix(serverURL, "http://") + "/webhooks/stripe --events " + strings.Join(types, ",")
}
