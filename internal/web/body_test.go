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
	"runtime"
	"strconv"
	"sync"
	"testing"
)

// A bodyServer answers each request with the hash of the body that it read, or with the error.
type bodyServer struct {
	*httptest.Server
	t      *testing.T
	bodies *Bodies
	paused chan struct{} // a request has taken all that was sent of it, or is held while its body is in use
	resume func()        // lets the held requests go on
}

func newBodyServer(t *testing.T) *bodyServer {
	resumed := make(chan struct{})
	s := &bodyServer{t: t, bodies: NewBodies(), paused: make(chan struct{}, 1)}
	s.resume = sync.OnceFunc(func() { close(resumed) })
	s.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		watched := *r
		if sent, err := strconv.Atoi(r.Header.Get("Stalls-After")); err == nil {
			watched.Body = io.NopCloser(io.MultiReader(io.LimitReader(r.Body, int64(sent)), signal(s.paused), r.Body))
		}
		err := s.bodies.Read(&watched, func(body []byte) {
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
		if s.bodies.used != 0 || s.bodies.unfinished.Len() != 0 {
			t.Errorf("%d bytes and %d bodies are left after the last request", s.bodies.used, s.bodies.unfinished.Len())
		}
	})
	return s
}

// A signal is an empty reader that tells when it is reached.
type signal chan struct{}

func (s signal) Read([]byte) (int, error) {
	s <- struct{}{}
	return 0, io.EOF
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

// stall announces the largest body, sends its start, and returns when the server has taken that.
func (s *bodyServer) stall(sent int) *net.TCPConn {
	s.t.Helper()
	conn := s.begin(fmt.Sprintf("Content-Length: %d\r\nStalls-After: %d", MaxBody, sent))
	if _, err := conn.Write(noise[:sent]); err != nil {
		s.t.Fatal(err)
	}
	<-s.paused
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

func liveHeap() int {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

func TestStalledSendersShutNobodyOutAndHoldLittle(t *testing.T) {
	for _, c := range []struct{ senders, sent int }{
		{MaxConnections, 1},
		{MaxConnections, 2*pieceSize - 1},
		{24, MaxBody - 1},
	} {
		t.Run(fmt.Sprintf("%d stall after %d bytes", c.senders, c.sent), func(t *testing.T) {
			s := newBodyServer(t)
			before := liveHeap()
			for range c.senders {
				s.stall(c.sent)
			}
			// A connection has its own buffers and the piece that it is reading.
			const perConnection = 2 * pieceSize
			if held, limit := liveHeap()-before, budget+c.senders*perConnection; held > limit {
				t.Errorf("they hold %d bytes, want at most %d", held, limit)
			}
			s.wantRead(100)
			s.wantRead(MaxBody)
		})
	}
}

func TestOnlyTheStalestBodyIsDropped(t *testing.T) {
	const sent = MaxBody - 1
	s := newBodyServer(t)

	// This one begins first, but it is the last to make progress.
	steady := s.begin(fmt.Sprintf("Content-Length: %d\r\nStalls-After: %d", MaxBody, sent))
	if _, err := steady.Write(noise[:MaxBody/2]); err != nil {
		t.Fatal(err)
	}
	stalest, second, third := s.stall(sent), s.stall(sent), s.stall(sent)
	if _, err := steady.Write(noise[MaxBody/2 : sent]); err != nil {
		t.Fatal(err)
	}
	<-s.paused

	s.wantRead(MaxBody / 2)
	if have := end(stalest, noise[sent:MaxBody]); have != errNoRoom.Error() {
		t.Errorf("the stalest: %s", have)
	}
	for _, conn := range []*net.TCPConn{second, third, steady} {
		if have := end(conn, noise[sent:MaxBody]); have != hash(noise[:MaxBody]) {
			t.Errorf("one that was not the stalest: %s", have)
		}
	}
}

func TestOrdinaryBodiesPassWhileLargeOnesInUseFillTheBudget(t *testing.T) {
	s := newBodyServer(t)
	var held sync.WaitGroup
	for range budget / MaxBody {
		held.Go(func() {
			if have := s.post("/hold", bytes.NewReader(noise[:MaxBody])); have != hash(noise[:MaxBody]) {
				t.Errorf("a body in use: %s", have)
			}
		})
		<-s.paused
	}
	s.wantRead(pieceSize - 1)
	if have := s.post("/", bytes.NewReader(noise[:pieceSize])); have != errNoRoom.Error() {
		t.Errorf("a body over the budget: %s", have)
	}
	s.resume()
	held.Wait()
	s.wantRead(MaxBody)
}

func TestACrowdOfLargeBodiesIsReadWholeOrRefused(t *testing.T) {
	s := newBodyServer(t)
	answers := make(chan string)
	const senders = 16
	for range senders {
		conn := s.begin(fmt.Sprint("Content-Length: ", MaxBody))
		go func() { answers <- end(conn, noise[:MaxBody]) }()
	}
	whole := 0
	for range senders {
		switch have := <-answers; have {
		case hash(noise[:MaxBody]):
			whole++
		case errNoRoom.Error():
		default:
			t.Errorf("neither read nor refused: %s", have)
		}
	}
	if whole == 0 {
		t.Error("the bodies all dropped each other")
	}
}
