package catchup

import (
	"testing"
	"time"
)

// readsInAMonth plays 30 days of a live shop that polls, at the default interval of catch-up.
func readsInAMonth(sales int64, eachSecond func(*Buyers)) (reads int64) {
	now := time.Unix(1_800_000_000, 0)
	buyers := &Buyers{Now: func() time.Time { return now }}
	p := newPace(buyers, true)
	for elapsed := time.Duration(0); elapsed < month; elapsed += time.Second {
		now = now.Add(time.Second)
		eachSecond(buyers)
		if elapsed%time.Hour == 0 {
			reads++ // the check of an endpoint that cannot be used
		}
		if elapsed%(15*time.Minute) == 0 {
			p.earn(sales, now)
			p.last = now
			reads++
		} else if p.take(now) {
			reads++
		}
	}
	return reads
}

func TestLivePollingKeepsWithinTheReadAllocation(t *testing.T) {
	alwaysWaiting := func(b *Buyers) { b.Waiting(); b.Paying() }
	for _, sales := range []int64{0, 20, 28, 40, 300, enoughSales} {
		const readsPerSale = 10 // to make its order
		reads := readsInAMonth(sales, alwaysWaiting) + readsPerSale*sales
		if allocation := max(10_000, 500*sales); reads > allocation*9/10 {
			t.Errorf("with %d sales, %d reads leave less than a tenth of the allocation of %d", sales, reads, allocation)
		}
	}
}

func TestBuyersHurryThePolls(t *testing.T) {
	now := time.Unix(1_800_000_000, 0)
	buyers := &Buyers{Now: func() time.Time { return now }}
	p := newPace(buyers, true)
	p.last = now
	pollsIn := func(span time.Duration, eachSecond func()) (polls int) {
		for range span / time.Second {
			now = now.Add(time.Second)
			eachSecond()
			if p.take(now) {
				polls++
			}
		}
		return polls
	}
	want := func(what string, have, want int) {
		t.Helper()
		if have != want {
			t.Errorf("%s: %d polls, want %d", what, have, want)
		}
	}
	nobody := func() {}

	want("a quiet shop", pollsIn(16*time.Minute, nobody), 2)
	buyers.Paying()
	want("a checkout's first minute", pollsIn(time.Minute, nobody), 4)
	pollsIn(24*time.Hour, buyers.Paying)
	p.last = now
	want("a waiting buyer, after a day of abandoned checkouts", pollsIn(time.Minute, buyers.Waiting), 30)
}
