package e2e

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"encoding/csv"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"paidonce/e2e/shoptest"
	"paidonce/internal/cli"
	"paidonce/internal/config"
	"paidonce/internal/db"
	"paidonce/internal/demo/standin"
	"paidonce/internal/demo/stripesim"
	"paidonce/internal/inbox"
	"paidonce/internal/ledger"
	"paidonce/internal/parts"
	"paidonce/internal/stripe"
)

// release is what a released binary did with a database that it had written.
// testdata/e296e43/README.md says how it was recorded.
type release struct {
	Time   time.Time `json:"time"`   // when the database was copied
	Events []string  `json:"events"` // every webhook until then
	Erased []string  `json:"erased"` // the details of a buyer who was erased

	// What it did when it was started again.
	Stripe     map[string]jsontext.Value `json:"stripe"` // what it read, by path and query
	Callbacks  []jsontext.Value          `json:"callbacks"`
	Mails      []releasedMail            `json:"mails"`
	LaterMails []string                  `json:"later_mails"` // the IDs of those that were due within an hour

	// What it answered after that.
	API    map[string]jsontext.Value `json:"api"` // by path and query
	CSV    string                    `json:"csv"`
	Status jsontext.Value            `json:"status"`
	Writes []struct {
		Route  string         `json:"route"`
		Body   string         `json:"body"`
		Answer jsontext.Value `json:"answer"`
	} `json:"writes"`
}

type releasedMail struct {
	ID string `json:"id"`
	To string `json:"to"`
}

// upgradedShop is today's server on a release's database.
type upgradedShop struct {
	*testShop
	old release
}

func TestUpgradeKeepsEveryAnswerAndSendsNothingTwice(t *testing.T) {
	t.Parallel()
	for name, rebuild := range map[string]bool{"as it is": false, "rebuilt": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			eachKeyMode(t, func(t *testing.T, key bool) {
				s := upgrade(t, key)
				s.wantOwedSentOnce()
				s.wantOldAnswers()
				if rebuild {
					s.runAtShopTime("rebuild")
					s.wantOwedSentOnce()
					s.wantOldAnswers()
				}

				for _, body := range s.old.Events {
					s.Deliver(stripesim.Event{Body: []byte(body)})
				}
				if !key { // with a key these would read objects that the release did not
					s.replayDoneEvents()
					s.hearOfErasedBuyerAgain()
				}
				s.wantOwedSentOnce()
				s.wantOldCSV()
				s.wantLaterMails()
				s.wantErasedBuyerNowhere()
			})
		})
	}
}

// upgrade starts a server on a release's database, with its clock at the time when that was written.
func upgrade(t *testing.T, key bool) *upgradedShop {
	name := filepath.Join("testdata", "e296e43", "payloads")
	if key {
		name = filepath.Join("testdata", "e296e43", "key")
	}
	s := &upgradedShop{testShop: stoppedShop(t, setup{Key: key, Callbacks: true, Mail: true})}
	if err := json.Unmarshal(gunzipFile(name+".json.gz"), &s.old); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(s.Vars["PAIDONCE_DB"], gunzipFile(name+".db.gz"), 0o600); err != nil {
		t.Fatal(err)
	}
	if key {
		recorded := httptest.NewServer(http.HandlerFunc(s.serveRecordedStripe))
		t.Cleanup(recorded.Close)
		t.Cleanup(s.Stop)
		s.Vars["STRIPE_API_BASE"] = recorded.URL
	}
	s.Advance(time.Until(s.old.Time))
	s.Start()
	return s
}

func gunzipFile(path string) []byte {
	return must(io.ReadAll(must(gzip.NewReader(bytes.NewReader(must(os.ReadFile(path)))))))
}

// serveRecordedStripe answers as Stripe answered the release. Nothing may be written to it.
func (s *upgradedShop) serveRecordedStripe(w http.ResponseWriter, r *http.Request) {
	query := r.URL.Query()
	maps.DeleteFunc(query, func(name string, _ []string) bool {
		return name == "limit" || strings.HasPrefix(name, "expand") || strings.HasPrefix(name, "created")
	})
	answer, recorded := s.old.Stripe[r.URL.Path+"?"+query.Encode()]
	w.Header().Set("Date", s.Now().UTC().Format(http.TimeFormat))
	switch {
	case r.Method != http.MethodGet:
		s.T.Errorf("%s %s was sent to Stripe again", r.Method, r.URL.Path)
		w.WriteHeader(http.StatusForbidden)
	case recorded:
		fmt.Fprint(w, answer)
	case r.URL.Path == "/v1/events":
		fmt.Fprint(w, `{"object":"list","data":[],"has_more":false}`)
	default:
		w.WriteHeader(http.StatusNotFound)
		fmt.Fprint(w, `{"error":{"type":"invalid_request_error","code":"resource_missing","message":"It was not recorded."}}`)
	}
}

// runAtShopTime runs a command in this process, since the real program would read today's date.
func (s *upgradedShop) runAtShopTime(args ...string) []byte {
	s.T.Helper()
	var stdout, stderr bytes.Buffer
	env := cli.Env{
		Stdout: &stdout,
		Stderr: &stderr,
		Config: func() (*config.Config, error) { return s.Config, nil },
		Open: func(context.Context, *config.Config, bool) (*parts.Parts, io.Closer, error) {
			return s.Parts, io.NopCloser(nil), nil
		},
	}
	if code := cli.Execute(context.Background(), &cobra.Command{Use: "paidonce"}, env, args); code != 0 {
		s.T.Fatalf("%v ended with %d: %s", args, code, &stderr)
	}
	return stdout.Bytes()
}

// replayDoneEvents takes the old payloads through today's rules, which a repeated delivery does not.
func (s *upgradedShop) replayDoneEvents() {
	const done = `SELECT id FROM events JOIN payloads ON event = seq WHERE state = 'done' ORDER BY seq`
	for _, id := range must(db.All(s.Read(), db.Self[stripe.ID], done)) {
		must(s.Actions().Replay(context.Background(), id))
	}
}

// hearOfErasedBuyerAgain delivers that buyer's events under new IDs, so that they reach the ledger.
func (s *upgradedShop) hearOfErasedBuyerAgain() {
	for _, body := range s.old.Events {
		if strings.Contains(body, s.old.Erased[0]) {
			s.Deliver(shoptest.Edited(s.T, stripesim.Event{Body: []byte(body)}, `"evt_`, `"evt_again_`))
		}
	}
}

// wantOwedSentOnce expects the callbacks and mails that the release sent, and no others.
func (s *upgradedShop) wantOwedSentOnce() {
	s.T.Helper()
	s.Drain()
	callbacks := s.App.Accepted()
	wantEqual(s.T, "the number of callbacks", len(callbacks), len(s.old.Callbacks))
	for _, body := range s.old.Callbacks {
		var old standin.Callback
		if err := json.Unmarshal(body, &old); err != nil {
			s.T.Fatalf("read a recorded callback: %v", err)
		}
		i := slices.IndexFunc(callbacks, func(c standin.Callback) bool { return c.Header.Get("Webhook-Id") == old.ID })
		if i < 0 {
			s.T.Errorf("%s was not sent", old.ID)
			continue
		}
		s.wantOldFields(old.ID, callbacks[i].Body, body)
	}

	var mails []releasedMail
	for _, m := range s.SMTP.Accepted() {
		mails = append(mails, releasedMail{m.MessageID, strings.Join(m.To, ",")})
	}
	byID := func(a, b releasedMail) int { return strings.Compare(a.ID, b.ID) }
	slices.SortFunc(mails, byID)
	if want := slices.SortedFunc(slices.Values(s.old.Mails), byID); !slices.Equal(mails, want) {
		s.T.Errorf("the mails are\n%v, want\n%v", mails, want)
	}
}

// wantLaterMails lets an hour pass, and expects buyers to get the mails that were waiting for it.
func (s *upgradedShop) wantLaterMails() {
	s.T.Helper()
	sent := len(s.SMTP.Accepted())
	s.Advance(time.Hour)
	s.Drain()
	var ids []string
	for _, m := range s.SMTP.Accepted()[sent:] {
		if m.To[0] != shoptest.Owner {
			id, _, _ := strings.Cut(strings.TrimPrefix(m.MessageID, "<"), "@")
			ids = append(ids, id)
		}
	}
	slices.Sort(ids)
	if !slices.Equal(ids, s.old.LaterMails) {
		s.T.Errorf("an hour later the mails are %v, want %v", ids, s.old.LaterMails)
	}
}

func (s *upgradedShop) wantOldAnswers() {
	s.T.Helper()
	for path, old := range s.old.API {
		s.wantOldFields(path, get[jsontext.Value](s.testShop, path), old)
	}
	for _, write := range s.old.Writes {
		_, answer := s.Call(http.MethodPost, write.Route, write.Body)
		s.wantOldFields("POST "+write.Route, []byte(answer), write.Answer)
	}
	s.wantOldFields("status --json", s.runAtShopTime("status", "--json"), s.old.Status)
	s.wantOldCSV()
}

// wantOldFields expects JSON to have each field of the release's, with the same value. It may have more.
func (s *upgradedShop) wantOldFields(what string, today, released []byte) {
	s.T.Helper()
	var have, want any
	if json.Unmarshal(today, &have) != nil || json.Unmarshal(released, &want) != nil {
		s.T.Fatalf("%s is not JSON: %s", what, today)
	}
	if strings.HasPrefix(what, "/api/events?") {
		dropNewlyActedOn(have)
		dropNewlyActedOn(want)
	}
	if what == "status --json" {
		sortDisputes(want)
	}
	for _, difference := range s.differences(what, have, want) {
		s.T.Errorf("%s", difference)
	}
}

// sortDisputes puts the release's disputes, which it listed newest first, in the order of their deadlines.
func sortDisputes(status any) {
	deadline := func(alert any) float64 {
		at, _ := alert.(map[string]any)["deadline"].(float64)
		return at
	}
	for _, group := range status.(map[string]any)["attention"].([]any) {
		alerts, _ := group.(map[string]any)["data"].([]any)
		slices.SortStableFunc(alerts, func(a, b any) int { return cmp.Compare(deadline(a), deadline(b)) })
	}
}

// dropNewlyActedOn removes from a list the events that the release ignored for their type, and that are done today.
func dropNewlyActedOn(answer any) {
	list := answer.(map[string]any)
	list["data"] = slices.DeleteFunc(list["data"].([]any), func(event any) bool {
		return ledger.Supplementary(stripe.EventType(event.(map[string]any)["type"].(string)))
	})
}

func (s *upgradedShop) differences(at string, have, want any) (all []string) {
	switch want := want.(type) {
	case map[string]any:
		object, _ := have.(map[string]any)
		for name, old := range want {
			value, present := object[name]
			if !present {
				all = append(all, fmt.Sprintf("%s.%s is missing", at, name))
			} else if !s.setAfterRestart(name, old) && !nowKnown(name, old, value) {
				all = append(all, s.differences(at+"."+name, value, old)...)
			}
		}
		return all
	case []any:
		list, isList := have.([]any)
		if !isList || len(list) != len(want) {
			return []string{fmt.Sprintf("%s is %.600s, want %d entries", at, fmt.Sprint(have), len(want))}
		}
		for i := range want {
			all = append(all, s.differences(fmt.Sprintf("%s[%d]", at, i), list[i], want[i])...)
		}
		return all
	}
	if have != want {
		return []string{fmt.Sprintf("%s is %v, want %v", at, have, want)}
	}
	return nil
}

// nowKnown reports whether a field has what the release lacked: a renewal's buyer, a
// product's name, or the lookup key of a price that an invoice names only by its ID.
func nowKnown(name string, old, today any) bool {
	switch name {
	case "client_reference_id":
		return (old == nil || old == "") && today == "user-2"
	case "description":
		return old == nil && today == "Pro"
	case "plan":
		return strings.HasPrefix(fmt.Sprint(old), "price_") && today == "pro"
	}
	return false
}

// setAfterRestart reports whether a field holds a reading of the clock from after the database was copied.
func (s *upgradedShop) setAfterRestart(name string, value any) bool {
	at, err := time.Parse(time.RFC3339, fmt.Sprint(value))
	return name == "caught_up" || err == nil && at.After(s.old.Time)
}

// wantOldCSV expects the export to have each column of the release's, with the same values. It may have more.
func (s *upgradedShop) wantOldCSV() {
	s.T.Helper()
	rows := func(text string) [][]string {
		return must(csv.NewReader(strings.NewReader(strings.TrimPrefix(text, "\ufeff"))).ReadAll())
	}
	have, want := rows(string(s.runAtShopTime("export"))), rows(s.old.CSV)
	if len(have) != len(want) {
		s.T.Fatalf("the export has %d rows, want %d", len(have), len(want))
	}
	for oldColumn, name := range want[0] {
		column := slices.Index(have[0], name)
		if column < 0 {
			s.T.Fatalf("the export has no column %s", name)
		}
		for row := range want {
			if nowKnown(name, want[row][oldColumn], have[row][column]) {
				continue
			}
			wantEqual(s.T, fmt.Sprintf("%s in row %d of the export", name, row), have[row][column], want[row][oldColumn])
		}
	}
}

// wantErasedBuyerNowhere looks in the payloads, which are compressed, and in the bytes of the database's files.
func (s *upgradedShop) wantErasedBuyerNowhere() {
	s.T.Helper()
	places := map[string][]byte{"the log": []byte(s.Logs.String())}
	for _, seq := range must(db.All(s.Read(), db.Self[int64], `SELECT event FROM payloads`)) {
		places[fmt.Sprint("payload ", seq)] = must(inbox.Payload(s.Read(), seq))
	}
	s.Stop()
	for _, path := range must(filepath.Glob(s.Vars["PAIDONCE_DB"] + "*")) {
		places[path] = must(os.ReadFile(path))
	}
	for _, detail := range s.old.Erased {
		wantText(s.T, strings.Join(s.old.Events, ""), detail)
		for place, content := range places {
			if bytes.Contains(bytes.ToLower(content), []byte(strings.ToLower(detail))) {
				s.T.Errorf("%s holds %q", place, detail)
			}
		}
	}
}
