package web

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"sync"
	"testing"
)

// A bodyServer answers each request with the hash of the body that it read, or with the error.
type bodyServer struct {
	*httptest.Server
	t      *testing.T
	bodies *Bodies
	paused chan struct{} // a request is held while its body is in use
	resume func()        // lets the held requests go on
}

func newBodyServer(t *testing.T) *bodyServer {
	resumed := make(chan struct{})
	s := &bodyServer{t: t, bodies: new(Bodies), paused: make(chan struct{}, 1)}
	s.resume = sync.OnceFunc(func() { close(resumed) })
	s.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		err := s.bodies.Read(w, r, func(body []byte) {
			if r.URL.Path == "/hold" {
				s.paused <- struct{}{}
				<-resumed
			}
			fmt.Fprint(w, hash(body))
		})
		if err != nil {
			fmt.Fprint(w, err)
		}
	}))
	t.Cleanup(func() {
		s.resume()
		s.Close()
		wantEmpty(t, &s.bodies.room)
	})
	return s
}

// noise is what the tests' bodies are cut from. No two pieces of it are alike.
var noise = func() []byte {
	data := make([]byte, MaxBody+1)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return data
}()

func hash(body []byte) string { return fmt.Sprintf("%x", sha256.Sum256(body)) }

func answer(response *http.Response, err error) string {
	if err != nil {
		return err.Error()
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil {
		return err.Error()
	}
	return string(text)
}

func (s *bodyServer) post(path string, body io.Reader) string {
	return answer(s.Client().Post(s.URL+path, "application/json", body))
}

// wantRead sends a body twice, with its length and in chunks.
func (s *bodyServer) wantRead(size int) {
	s.t.Helper()
	body := noise[:size]
	if have := s.post("/", bytes.NewReader(body)); have != hash(body) {
		s.t.Errorf("%d bytes with their length: %s", size, have)
	}
	if have := s.post("/", io.MultiReader(bytes.NewReader(body))); have != hash(body) {
		s.t.Errorf("%d bytes in chunks: %s", size, have)
	}
}

// begin opens a connection and sends the headers of a request.
func (s *bodyServer) begin(headers string) *net.TCPConn {
	s.t.Helper()
	conn, err := net.DialTCP("tcp", nil, s.Listener.Addr().(*net.TCPAddr))
	if err != nil {
		s.t.Fatal(err)
	}
	s.t.Cleanup(func() { conn.Close() })
	fmt.Fprintf(conn, "POST / HTTP/1.1\r\nHost: x\r\n%s\r\n\r\n", headers)
	return conn
}

// end sends the last bytes that a connection will send, and returns the answer.
func end(conn *net.TCPConn, rest []byte) string {
	// The server may have answered and hung up already, and then the answer says why.
	_, _ = conn.Write(rest)
	_ = conn.CloseWrite()
	return answer(http.ReadResponse(bufio.NewReader(conn), nil))
}

func TestBodiesArriveWholeWithoutATemporaryFolder(t *testing.T) {
	t.Setenv("TMPDIR", filepath.Join(t.TempDir(), "missing"))
	s := newBodyServer(t)
	for _, size := range []int{0, 1, pieceSize - 1, pieceSize, pieceSize + 1, 3 * pieceSize, MaxBody - 1, MaxBody} {
		s.wantRead(size)
	}
}

func TestBadBodiesAreRefused(t *testing.T) {
	const chunked = "Transfer-Encoding: chunked"
	length := func(size int) string { return fmt.Sprint("Content-Length: ", size) }
	chunk := func(size int) []byte { return fmt.Appendf(nil, "%x\r\n%s\r\n", size, noise[:size]) }
	s := newBodyServer(t)
	for name, c := range map[string]struct {
		headers string
		body    []byte
		want    error
	}{
		"announced too large":   {length(MaxBody + 1), nil, ErrTooLarge},
		"too large in chunks":   {chunked, append(chunk(MaxBody+1), chunk(0)...), ErrTooLarge},
		"small and short":       {length(100), noise[:99], ErrCutShort},
		"large and short":       {length(MaxBody), noise[:2*pieceSize], ErrCutShort},
		"small, no final chunk": {chunked, chunk(100), ErrCutShort},
		"large, no final chunk": {chunked, chunk(2 * pieceSize), ErrCutShort},
	} {
		if have := end(s.begin(c.headers), c.body); have != c.want.Error() {
			t.Errorf("%s: %s, want: %v", name, have, c.want)
		}
	}
}

func TestOrdinaryBodiesPassWhileLargeOnesInUseFillTheRoom(t *testing.T) {
	s := newBodyServer(t)
	var large sync.WaitGroup
	send := func(path string) {
		if have := s.post(path, bytes.NewReader(noise[:MaxBody])); have != hash(noise[:MaxBody]) {
			t.Errorf("a large body to %s: %s", path, have)
		}
	}
	for range budget/MaxBody + 1 {
		large.Go(func() { send("/hold") })
		<-s.paused
	}
	large.Go(func() { send("/") })
	s.wantRead(pieceSize - 1)
	s.resume()
	large.Wait()
}

func TestACrowdOfLargeBodiesIsReadWhole(t *testing.T) {
	const senders = 200
	s := newBodyServer(t)
	answers := make(chan string)
	for range senders {
		conn := s.begin(fmt.Sprint("Content-Length: ", MaxBody))
		go func() { answers <- end(conn, noise[:MaxBody]) }()
	}
	want, whole := hash(noise[:MaxBody]), 0
	for range senders {
		if <-answers == want {
			whole++
		}
	}
	if whole != senders {
		t.Errorf("%d of %d bodies were read", whole, senders)
	}
}
