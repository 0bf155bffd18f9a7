package model

import (
	"strings"
	"testing"
)

func wantComplaint(t *testing.T, err error, words string) {
	t.Helper()
	if (err == nil) != (words == "") || err != nil && !strings.Contains(err.Error(), words) {
		t.Errorf("got the complaint %v, want %q", err, words)
	}
}

func TestRefundMessagesMustLeadToTheFinalTotal(t *testing.T) {
	// Refunds of 30 and 50 were made, and the second failed.
	s := &sale{Order: Order{Amount: 100, AmountRefunded: 30}, refunds: 2, failedRefunds: 1, failedAmount: 50}
	up := func(n int64) Message { return Message{Type: OrderRefunded, Data: MessageData{AmountRefunded: n}} }
	down := func(n int64) Message { return Message{Type: OrderRefundFailed, Data: MessageData{AmountRefunded: n}} }
	for name, c := range map[string]struct {
		messages  []Message
		complaint string
	}{
		"every step":      {[]Message{up(30), up(80), down(30)}, ""},
		"only the end":    {[]Message{up(30)}, ""},
		"silence":         {nil, "total at 0"},
		"a lost failure":  {[]Message{up(80)}, "total at 80"},
		"a repeat":        {[]Message{up(30), up(30)}, "from 30 to 30"},
		"the wrong type":  {[]Message{up(80), up(30)}, "from 80 to 30"},
		"more than paid":  {[]Message{up(110), down(30)}, "110 of 100"},
		"a step too many": {[]Message{up(10), up(20), up(30)}, "recorded 3 times"},
	} {
		t.Run(name, func(t *testing.T) { wantComplaint(t, s.checkRefunds(c.messages, true), c.complaint) })
	}
}

func TestSubscriptionMessagesMustFollowItsStates(t *testing.T) {
	sub := &subscriber{}
	sub.become("incomplete", 1)
	sub.become("active", 2)
	sub.become("past_due", 2)
	sub.become("canceled", 3)
	for _, c := range []struct {
		statuses  string
		withKey   bool
		complaint string
	}{
		{"incomplete active past_due canceled", true, ""},
		{"canceled", true, ""},
		{"past_due active canceled", false, ""},
		{"past_due active canceled", true, "stale"},
		{"active incomplete canceled", false, "stale"},
		{"trialing canceled", false, "never existed"},
		{"active active canceled", false, "repeats"},
		{"active past_due active past_due canceled", false, "recorded 5 times"},
		{"active", true, "final state"},
		{"", true, "recorded 0 times"},
	} {
		var got []change
		for status := range strings.FieldsSeq(c.statuses) {
			got = append(got, change{Subscription: Subscription{Status: status}})
		}
		t.Run(c.statuses, func(t *testing.T) { wantComplaint(t, sub.checkChanges(got, c.withKey), c.complaint) })
	}
}
