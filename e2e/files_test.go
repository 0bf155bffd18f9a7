package e2e

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"mime/multipart"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"paidonce/internal/benefit/file"
	"paidonce/internal/db"
	sim "paidonce/internal/demo/stripesim"
	"paidonce/internal/ops/backup"
	"paidonce/internal/outbox/alert"
)

// upload sends the form of the Files page, and returns the page that follows. as may be empty.
func (u *adminUser) upload(as, filename string, content io.Reader) string {
	u.shop.T.Helper()
	var head bytes.Buffer
	form := multipart.NewWriter(&head)
	must(io.WriteString(must(form.CreateFormField("name")), as))
	must(form.CreateFormFile("file", filename))
	body := io.MultiReader(&head, content, strings.NewReader("\r\n--"+form.Boundary()+"--\r\n"))
	r := must(http.NewRequest(http.MethodPost, u.shop.URL+"/admin/files/upload", body))
	r.Header = http.Header{"Content-Type": {form.FormDataContentType()}, "Referer": {u.shop.URL + "/admin/files"}}
	answer, err := u.client.Do(r)
	if err != nil {
		return err.Error()
	}
	defer answer.Body.Close()
	return string(must(io.ReadAll(answer.Body)))
}

func (s *testShop) sellFiles(names string) (sim.Result, int64) {
	paid := s.Play(s.Sim.Checkout(sim.Checkout{PaymentLink: true, Metadata: sim.Metadata{"paidonce_files": names}}))
	return paid, s.OrderOf(paid.Session).Sale
}

// serveFile asks for one of a sale's files, by its place in the list.
func (s *testShop) serveFile(sale int64, place int) (*httptest.ResponseRecorder, error) {
	w := httptest.NewRecorder()
	id := must(s.Files.Downloads(s.Read(), sale))[place].ID
	return w, s.Files.Serve(w, httptest.NewRequest(http.MethodGet, "/", nil), sale, id)
}

func (s *testShop) wantFile(sale int64, content string, wantErr error) {
	s.T.Helper()
	if w, err := s.serveFile(sale, 0); w.Body.String() != content || !errors.Is(err, wantErr) {
		s.T.Errorf("the download is %q and %v, want %q and %v", w.Body, err, content, wantErr)
	}
}

func (s *testShop) wantMissingFiles(n int) {
	s.T.Helper()
	if alerts := s.OpenAlerts(alert.FileMissing); len(alerts) != n {
		s.T.Errorf("want %d missing files, have %+v", n, alerts)
	}
}

func (s *testShop) waitForSweep() {
	s.WaitFor("the sweep", func() bool { return s.rowsIn("file_versions WHERE NOT current") == 0 })
}

func noise(size int64) io.Reader { return io.LimitReader(rand.NewChaCha8([32]byte{}), size) }

func digestOfAll(content io.Reader) string {
	digest := sha256.New()
	must(io.Copy(digest, content))
	return fmt.Sprintf("%x", digest.Sum(nil))
}

func TestAFileFollowsItsOrderAndItsUploads(t *testing.T) {
	t.Parallel()
	s := newTestShop(t, setup{Mail: true})
	owner := s.adminOwner()
	paid, sale := s.sellFiles("My Book.pdf, https://example.com/a/view, https://example.com/b/view")
	s.wantFile(sale, "", file.ErrMissing)
	s.wantMissingFiles(1)
	owner.open("/admin", "My Book.pdf", "Upload it")
	owner.open("/admin/files", "My Book.pdf</bdi> is missing")
	owner.open("/admin/orders/"+string(s.OrderOf(paid.Session).ID), "Missing", "https://example.com/b/view")
	if w, _ := s.serveFile(sale, 2); w.Code != http.StatusSeeOther || w.Header().Get("Location") != "https://example.com/b/view" {
		t.Errorf("the link gives %d %v", w.Code, w.Header())
	}

	wantText(t, owner.upload("", "my book.PDF", strings.NewReader("first")), "is uploaded (5 B)")
	s.wantFile(sale, "first", nil)
	s.wantMissingFiles(0)
	stale := owner.open("/admin/files")
	wantText(t, owner.upload("My Book.pdf", "final-2.pdf", strings.NewReader("second")), "is replaced")
	owner.press(stale, "Delete the file", "deleted or replaced already")
	s.wantFile(sale, "second", nil)

	dispute := s.Play(s.Sim.Dispute(paid.PaymentIntent)).Dispute
	s.wantFile(sale, "", file.ErrInactive)
	s.Play(s.Sim.UpdateDispute(dispute, sim.Won))
	s.wantFile(sale, "second", nil)

	owner.press(owner.open("/admin/files"), "Delete the file", "is deleted", "is missing")
	s.wantMissingFiles(1)
	s.waitForSweep()
	if chunks := s.rowsIn("file_chunks"); chunks != 0 {
		t.Errorf("%d chunks remain", chunks)
	}
	s.Play(s.Sim.Refund(paid.PaymentIntent, 0))
	s.wantMissingFiles(0)
	if _, err := s.serveFile(sale, 1); !errors.Is(err, file.ErrInactive) {
		t.Errorf("the link of a refunded order gives %v", err)
	}
	if err := s.Files.Serve(httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, "/", nil), sale, "other"); !errors.Is(err, db.ErrNotFound) {
		t.Errorf("a file that was not bought gives %v", err)
	}
}

func TestABadUploadLosesNothing(t *testing.T) {
	t.Parallel()
	s := newTestShop(t, setup{})
	owner := s.adminOwner()
	_, sale := s.sellFiles("book.pdf")
	owner.upload("", "book.pdf", strings.NewReader("kept"))

	wantText(t, owner.upload("", "book.pdf", noise(0)), "The file is empty", "Nothing was changed")
	wantText(t, owner.upload("", "", noise(0)), "Choose a file")
	wantText(t, owner.upload("", "a, b.pdf", noise(5<<20)), "no comma")
	wantText(t, owner.upload("book.pdf", "book.epub", noise(9)), "needs a .pdf file")
	wantText(t, s.adminVisitor().upload("", "book.pdf", noise(9)), "Sign in")

	// The browser goes away in the middle. Meanwhile the shop sells, and sends the earlier version.
	content, sending := io.Pipe()
	answered := make(chan string, 1)
	go func() {
		answer := owner.upload("", "book.pdf", content)
		content.CloseWithError(errors.New(answer))
		answered <- answer
	}()
	if _, err := io.Copy(sending, noise(2<<20)); err != nil {
		t.Fatal(err)
	}
	s.WaitFor("the first chunks", func() bool { return s.rowsIn("file_chunks") > 8 })
	_, later := s.sellFiles("book.pdf")
	s.wantFile(later, "kept", nil)
	sending.CloseWithError(errors.New("the tab was closed"))
	wantText(t, <-answered, "the tab was closed")
	s.waitForSweep()

	// A crash leaves a version that nobody is uploading any more.
	s.Write(func(tx *db.Tx) error {
		version := must(tx.Insert(`INSERT INTO file_versions (name, name_key) VALUES ('book.pdf', 'book.pdf')`))
		return tx.Exec(`INSERT INTO file_chunks VALUES (?, 0, randomblob(9))`, version)
	})
	s.Restart()
	s.waitForSweep()
	s.wantFile(sale, "kept", nil)
	if chunks := s.rowsIn("file_chunks"); chunks != 1 {
		t.Errorf("there are %d chunks", chunks)
	}
}

func TestDownloadsAreAttachmentsThatResume(t *testing.T) {
	t.Parallel()
	s := newTestShop(t, setup{})
	owner := s.adminOwner()
	content := must(io.ReadAll(noise(300_001)))
	owner.upload("", "Cafe\u0301 \u202e<b>.html", bytes.NewReader(content))
	get := func(header http.Header) adminPage {
		owner.header = header
		return owner.send(http.MethodGet, "/admin/files/download?name="+url.QueryEscape("CAFÉ <b>.html"), "", nil)
	}
	whole := get(nil)
	if whole.html != string(content) {
		t.Fatalf("%d: the file differs", whole.status)
	}
	wantText(t, fmt.Sprint(whole.header), "attachment; filename*=utf-8''Cafe%CC%81%20%3Cb%3E.html", "application/octet-stream", "nosniff")

	etag := whole.header["Etag"]
	for _, c := range []struct {
		header   http.Header
		status   int
		from, to int
	}{
		{http.Header{"Range": {"bytes=65535-131072"}}, 206, 65535, 131073},
		{http.Header{"Range": {"bytes=-1"}}, 206, 300_000, 300_001},
		{http.Header{"Range": {"bytes=262144-"}, "If-Range": etag}, 206, 262144, 300_001},
		{http.Header{"Range": {"bytes=262144-"}, "If-Range": {`"another version"`}}, 200, 0, 300_001},
		{http.Header{"Range": {"bytes=0-0,9-9"}}, 200, 0, 300_001},
	} {
		if part := get(c.header); part.status != c.status || part.html != string(content[c.from:c.to]) {
			t.Errorf("%v: %d with %d bytes", c.header, part.status, len(part.html))
		}
	}
	if beyond := get(http.Header{"Range": {"bytes=300001-"}}); beyond.status != http.StatusRequestedRangeNotSatisfiable {
		t.Errorf("beyond the end: %d", beyond.status)
	}
}

func TestTheLargestFileIsBackedUpAndOutlivesItsReplacementWhileItIsSent(t *testing.T) {
	t.Parallel()
	s := newTestShop(t, setup{})
	owner := s.adminOwner()
	want := digestOfAll(noise(file.MaxSize))
	wantText(t, owner.upload("", "film.mp4", noise(file.MaxSize)), "is uploaded")
	if log := must(db.Measure(s.DB.Path)).Log; log > 32<<20 {
		t.Errorf("the log grew to %d bytes", log)
	}
	wantText(t, owner.upload("", "film.mp4", noise(file.MaxSize+1)), "over the limit of 100 MB")
	s.waitForSweep()

	// This download stands still through all that follows.
	download := must(owner.client.Get(s.URL + "/admin/files/download?name=film.mp4"))
	defer download.Body.Close()
	s.sellFiles("film.mp4")
	erased := s.Run("erase", "buyer@example.com", "--json")
	wantText(t, strings.ReplaceAll(erased.Stdout, " ", ""), `"sales":1`, `"log_emptied":true`)
	saved := filepath.Join(t.TempDir(), "backup.db")
	jsonFrom[backup.Contents](s, "backup", saved)
	wantText(t, owner.upload("", "film.mp4", noise(9)), "is replaced")
	if got := digestOfAll(download.Body); got != want {
		t.Error("the download is not the version that it began with")
	}
	s.waitForSweep()

	restored := stoppedShop(t, setup{})
	jsonFrom[backup.Restored](restored, "restore", saved)
	restored.Start()
	again := must(restored.adminOwner().client.Get(restored.URL + "/admin/files/download?name=film.mp4"))
	defer again.Body.Close()
	if got := digestOfAll(again.Body); got != want {
		t.Error("the restored file differs")
	}
}

func TestBrowserOwnerUploadsAMissingFile(t *testing.T) {
	t.Parallel()
	b, s := newBrowserTab(t), newTestShop(t, setup{})
	_, sale := s.sellFiles("book.pdf")
	chosen := filepath.Join(t.TempDir(), "draft 7.pdf")
	if err := os.WriteFile(chosen, []byte("the book"), 0o600); err != nil {
		t.Fatal(err)
	}
	b.do(chromedp.EmulateViewport(360, 740, chromedp.EmulateMobile))
	b.signIn(s)
	wantText(t, b.follow(chromedp.Click(`//a[.="Upload it"]`)), "book.pdf is missing")
	if !b.holds(`document.documentElement.scrollWidth <= 360`) {
		t.Error("the page is wider than a phone")
	}
	b.do(chromedp.SetUploadFiles(chromedp.CSS(`.item [type=file]`), []string{chosen}))
	wantText(t, b.follow(chromedp.Click(chromedp.CSS(`.item button`))), "“book.pdf” is uploaded")
	s.wantFile(sale, "the book", nil)
}
