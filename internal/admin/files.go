package admin

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"mime/multipart"
	"net/http"
	"path"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"

	"paidonce/internal/benefit/file"
	"paidonce/internal/db"
	"paidonce/internal/ledger/declaration"
	"paidonce/internal/owner/actions"
	"paidonce/internal/text"
	"paidonce/internal/web"
)

const (
	// uploadPath is the one address that takes more than maxForm.
	uploadPath = home + "/files/upload"

	// maxUploadForm is how much of a form is read. That includes the rest of a file that has been refused, because
	// a browser that is answered while it is still sending shows a broken connection in place of the answer.
	maxUploadForm = 10 * file.MaxSize
)

type filesView struct {
	listView[file.File]
	Missing []string
}

func (a *admin) fileList(r *http.Request, q db.Querier) (page, error) {
	missing, missingErr := file.Missing(q)
	list, err := loadList(r, nil, func(f file.File) string { return f.Name },
		func(_ string, p db.Page) (db.List[file.File], error) { return file.List(q, p) })
	return page{template: "files", Title: "Files", Tab: "more", Data: filesView{list, missing}}, errors.Join(missingErr, err)
}

func (a *admin) downloadFile(w http.ResponseWriter, r *http.Request) {
	if err := a.Files.Send(w, r, r.FormValue("name")); err != nil {
		a.fail(w, r, err)
	}
}

// uploadFile does not go through perform. An upload can take an hour, and other actions must work meanwhile. A
// double tap needs no guard either: the browser drops the first upload, and the second takes its place.
func (a *admin) uploadFile(w http.ResponseWriter, r *http.Request) {
	r.Body = http.MaxBytesReader(w, web.PatientBody(w, r), maxUploadForm)
	f, replaced, err := a.receiveFile(r)
	_, _ = io.Copy(io.Discard, r.Body) // it fails only if the browser has gone, or beyond maxUploadForm

	told := notice{Tone: good}
	switch refusal, refused := errors.AsType[file.Refusal](err); {
	case refused:
		told = notice{Text: string(refusal) + " Nothing was changed.", Tone: bad}
	case err != nil:
		a.fail(w, r, err)
		return
	case replaced:
		told.Text = fmt.Sprintf("“%s” is replaced (%s). Earlier buyers get the new version too.", f.Name, fileSize(f.Size))
	default:
		told.Text = fmt.Sprintf("“%s” is uploaded (%s). Whoever buys it can download it.", f.Name, fileSize(f.Size))
	}
	sessionOf(r).notice.Store(&told)
	http.Redirect(w, r, home+"/files", http.StatusSeeOther)
}

// receiveFile stores the file of a form. A field "name" before the file says what to call it.
func (a *admin) receiveFile(r *http.Request) (f file.File, replaced bool, err error) {
	name, part, err := readUpToFile(r)
	if err != nil {
		return f, false, err
	}
	wanted, chosen := path.Ext(name), path.Ext(text.Line(part.FileName()))
	if wanted != "" && chosen != "" && !strings.EqualFold(wanted, chosen) {
		return f, false, file.Refusal(fmt.Sprintf("“%s” needs a %s file, and you chose a %.20s file.", name, wanted, chosen))
	}
	return a.Files.Upload(r.Context(), cmp.Or(name, part.FileName()), part)
}

// readUpToFile reads a form as far as its file, without holding any of that in memory.
func readUpToFile(r *http.Request) (name string, content *multipart.Part, err error) {
	const errNoFile file.Refusal = "Choose a file first."
	form, err := r.MultipartReader()
	if err != nil {
		return "", nil, errNoFile
	}
	for {
		part, err := form.NextPart()
		switch {
		case errors.Is(err, io.EOF):
			return "", nil, errNoFile
		case err != nil:
			return "", nil, file.ErrCutShort
		case part.FileName() != "":
			return name, part, nil
		case part.FormName() == "name":
			typed, err := io.ReadAll(io.LimitReader(part, 2*declaration.MaxFileName))
			if err != nil {
				return "", nil, file.ErrCutShort
			}
			name = text.Line(string(typed))
		}
	}
}

func (a *admin) deleteFile(r *http.Request) (actions.Result, error) {
	version, err := strconv.ParseInt(r.PostFormValue("version"), 10, 64)
	if err != nil {
		return actions.Result{}, db.ErrNotFound
	}
	name, err := a.Files.Delete(r.Context(), version)
	if errors.Is(err, db.ErrNotFound) {
		return actions.Result{Text: "That file has been deleted or replaced already."}, nil
	}
	return actions.Result{Changed: true, Text: fmt.Sprintf("“%s” is deleted.", name)}, err
}

func fileSize(bytes int64) string { return humanize.Bytes(uint64(bytes)) }
