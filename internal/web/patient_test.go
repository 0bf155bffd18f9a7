package web

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"
)

func TestAPatientBodyOutlastsTheLimitOnAWholeRequest(t *testing.T) {
	expired := make(chan struct{})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// This is where a request stands once readTimeout has passed.
		if err := http.NewResponseController(w).SetReadDeadline(time.Now().Add(-time.Second)); err != nil {
			t.Error(err)
		}
		close(expired)
		body, err := io.ReadAll(PatientBody(w, r))
		if string(body) != "early, late" || err != nil {
			t.Errorf("read %q: %v", body, err)
		}
	}))
	defer server.Close()

	late, sending := io.Pipe()
	go func() {
		<-expired
		_, err := io.WriteString(sending, "late")
		sending.CloseWithError(err)
	}()
	answer, err := http.Post(server.URL, "text/plain", io.MultiReader(strings.NewReader("early, "), late))
	if err != nil {
		t.Fatal(err)
	}
	answer.Body.Close()
}
