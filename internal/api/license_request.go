package api

import (
	"bytes"
	"io"
	"maps"
	"mime"
	"mime/multipart"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json"

	"paidonce/internal/benefit/license"
	plain "paidonce/internal/text"
	"paidonce/internal/web"
)

// maxLicenseBody is the most bytes in a request to a licence route.
const maxLicenseBody = 8 << 10

func readLicenseRequest(w http.ResponseWriter, r *http.Request) (req license.Request, err error) {
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxLicenseBody))
	if err != nil {
		return req, invalid("The body did not arrive whole, or is over the limit of %d KiB.", maxLicenseBody>>10)
	}
	sent, err := fieldsOf(body, r.Header.Get("Content-Type"))
	if err != nil {
		return req, err
	}
	fields := map[string]*string{"key": &req.Key, "device": &req.Device, "product": &req.Product}
	for _, name := range slices.Sorted(maps.Keys(sent)) {
		field, value := fields[name], plain.Line(sent.Get(name))
		switch {
		case field == nil:
			// If a mistyped "product" were skipped, the key of any other product would pass.
			return req, web.Problemf(http.StatusBadRequest, "unknown_parameter",
				"There is no field %.100q. This route takes key, device and product.", name)
		case len(sent[name]) > 1:
			return req, invalid("The field %s is given more than once.", name)
		case value == "" && name != "product":
			return req, invalid("The field %s is empty.", name)
		}
		*field = value
	}
	if req.Key == "" {
		return req, invalid("The field key is missing. Send it in the body, as JSON or as a form.")
	}
	if utf8.RuneCountInString(req.Device) > license.MaxDeviceName {
		return req, invalid("The field device can have at most %d characters.", license.MaxDeviceName)
	}
	return req, nil
}

// fieldsOf reads JSON or a form. It goes by the body, since curl calls JSON a form and fetch calls it plain text.
func fieldsOf(body []byte, contentType string) (url.Values, error) {
	mediaType, options, _ := mime.ParseMediaType(contentType) // one that cannot be read is not multipart
	if mediaType == "multipart/form-data" {
		form, err := multipart.NewReader(bytes.NewReader(body), options["boundary"]).ReadForm(maxLicenseBody)
		if err != nil {
			return nil, invalid("The form cannot be read: %v.", err)
		}
		return form.Value, nil
	}
	content := strings.TrimSpace(strings.TrimPrefix(string(body), "\ufeff"))
	if !strings.HasPrefix(content, "{") && !strings.HasPrefix(content, "[") {
		form, err := url.ParseQuery(content)
		if err != nil {
			return nil, invalid("The form cannot be read: %v.", err)
		}
		return form, nil
	}
	var object map[string]*string
	if err := json.Unmarshal([]byte(content), &object); err != nil {
		return nil, invalid(`The body must be a JSON object of strings, such as {"key": "…", "device": "…"}.`)
	}
	fields := url.Values{}
	for name, value := range object {
		if value != nil {
			fields.Set(name, *value)
		}
	}
	return fields, nil
}
