package client

import (
	"net/http"
	"strings"
	"testing"

	sdk "github.com/stripe/stripe-go/v82"
)

func TestMissingPermissionLinksToAKeyOfTheSameMode(t *testing.T) {
	for key, live := range map[string]bool{"rk_live_****abcd": true, "rk_test_****abcd": false, "rkcs_test_****abcd": false} {
		refusal := &sdk.Error{
			HTTPStatusCode: http.StatusForbidden,
			Msg:            "The provided key '" + key + "' does not have the required permissions for this endpoint.",
		}
		refusal.LastResponse = &sdk.APIResponse{}
		if text := newError(refusal).Error(); !strings.HasSuffix(text, KeyLink(live)) || strings.Contains(text, "abcd") {
			t.Errorf("%s: %s", key, text)
		}
	}
}
