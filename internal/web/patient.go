package web

import (
	"io"
	"net/http"
	"time"
)

// maxStall is how long an upload or a download may stand still.
const maxStall = 3 * time.Minute

// PatientBody returns a request's body without the limit on the time for a whole
// request. It may take as long as it likes while it keeps coming, so it is only for a sender who is trusted.
func PatientBody(w http.ResponseWriter, r *http.Request) io.ReadCloser {
	return patientBody{r.Body, http.NewResponseController(w)}
}

type patientBody struct {
	io.ReadCloser
	connection *http.ResponseController
}

func (b patientBody) Read(p []byte) (int, error) {
	_ = b.connection.SetReadDeadline(time.Now().Add(maxStall)) // it fails only on a closed connection, as the read then does
	return b.ReadCloser.Read(p)
}

// PatientWriter returns a writer that waits for a slow receiver, but not for one that has stopped.
func PatientWriter(w http.ResponseWriter) http.ResponseWriter {
	return patientWriter{w, http.NewResponseController(w)}
}

type patientWriter struct {
	http.ResponseWriter
	connection *http.ResponseController
}

func (w patientWriter) Write(p []byte) (int, error) {
	_ = w.connection.SetWriteDeadline(time.Now().Add(maxStall)) // it fails only on a closed connection, as the write then does
	return w.ResponseWriter.Write(p)
}
