package doctor

import (
	"net/http"
	"strings"
	"testing"
	"time"
)

func TestClockIsJudgedByStripesDate(t *testing.T) {
	now := time.Unix(1_800_000_000, 0)
	for off, want := range map[time.Duration]string{2 * time.Second: "agrees", 6 * time.Minute: "6m0s behind", -90 * time.Second: "1m30s ahead of"} {
		f := judgeClock(http.Header{"Date": {now.Add(off).UTC().Format(http.TimeFormat)}}, now)
		if !strings.Contains(f.Text, want) || (f.Level == OK) != (want == "agrees") {
			t.Errorf("Stripe %s ahead: %+v", off, f)
		}
	}
}
