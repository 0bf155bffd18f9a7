package doctor

import (
	"testing"

	"paidonce/internal/db"
	"paidonce/internal/ops/health"
)

func TestDiskIsJudgedBesideTheDatabase(t *testing.T) {
	for _, c := range []struct {
		space      db.Space
		replicated bool
		want       Level
	}{
		{db.Space{Free: 150e6}, false, Problem},
		{db.Space{Free: 350e6, Database: 420e6}, false, Note},
		{db.Space{Free: 350e6, Database: 420e6}, true, Problem},
		{db.Space{Free: 450e6, Database: 420e6}, true, Note},
		{db.Space{Free: 450e6, Database: 420e6, Log: 300e6}, true, Problem},
		{db.Space{Free: 900e6, Database: 420e6}, true, OK},
	} {
		if f := judgeDisk(health.Disk{Space: c.space, Replicated: c.replicated}); f.Level != c.want {
			t.Errorf("%+v: %+v", c, f)
		}
	}
}
