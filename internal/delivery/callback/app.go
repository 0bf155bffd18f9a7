package callback

import (
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"html"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"time"

	"paidonce/internal/text"
)

const (
	timeout      = 15 * time.Second // for a whole attempt, as Standard Webhooks advises
	maxReplySize = 64 << 10         // of an answer's headers, and of what is read of its body
)

// app is the shop's app, at the callback URL. Its errors are for the owner to
// read, and name only the URL's host: the rest can hold a token.
type app struct {
	url    *url.URL
	client *http.Client
}

func newApp(u *url.URL) *app {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.MaxIdleConnsPerHost = Slots + urgentSlots
	transport.MaxResponseHeaderBytes = maxReplySize
	return &app{u, &http.Client{Transport: transport, Timeout: timeout,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}}
}

func (p *app) request(ctx context.Context, method string, body io.Reader) (*http.Request, error) {
	r, err := http.NewRequestWithContext(ctx, method, p.url.String(), body)
	if err != nil {
		return nil, p.unreachable(err)
	}
	r.Header.Set("User-Agent", "paidonce")
	return r, nil
}

func (p *app) ask(r *http.Request) (answer, error) {
	response, err := p.client.Do(r)
	if err != nil {
		return answer{}, p.unreachable(err)
	}
	defer response.Body.Close()
	// The status has decided the outcome, even if the body then breaks off.
	body, err := io.ReadAll(io.LimitReader(response.Body, maxReplySize))
	if err != nil || len(body) == maxReplySize {
		// Drop the last word. It may be half of a secret, which masking would not recognise.
		body = body[:bytes.LastIndexAny(body, " \n>")+1]
	}
	return answer{response.StatusCode, response.Header, string(body)}, nil
}

func (p *app) unreachable(err error) error {
	if withURL, ok := errors.AsType[*url.Error](err); ok {
		err = withURL.Err
	}
	return fmt.Errorf("Your app at %s %s.", p.url.Host, text.Trouble(err, p.secrets()...))
}

// refusal describes an answer other than 2xx. The given details are masked wherever the answer repeats them.
func (p *app) refusal(a answer, details ...string) error {
	answered := "Your app answered " + a.statusLine()
	if a.status/100 == 3 {
		return errors.New(answered + ". Redirects are not followed: set PAIDONCE_CALLBACK_URL to the final address.")
	}
	excerpt := text.Excerpt(a.text(), append(p.secrets(), details...)...)
	if excerpt == "" || strings.EqualFold(excerpt, http.StatusText(a.status)) {
		return errors.New(answered + ".")
	}
	return fmt.Errorf("%s: “%s”", answered, excerpt)
}

// secrets lists the parts of the URL that an error page might repeat.
func (p *app) secrets() []string {
	const shortestToken = 6 // hiding the likes of "v1" would only garble the text
	var secrets []string
	if len(p.url.Path) > 1 {
		secrets = append(secrets, p.url.Path, p.url.EscapedPath())
	}
	isSeparator := func(r rune) bool { return strings.ContainsRune("/?&=", r) }
	for _, part := range strings.FieldsFunc(p.url.RequestURI(), isSeparator) {
		if len(part) >= shortestToken {
			decoded, _ := url.QueryUnescape(part)
			secrets = append(secrets, part, decoded)
		}
	}
	if user := p.url.User; user != nil {
		password, _ := user.Password()
		basicAuth := base64.StdEncoding.EncodeToString([]byte(user.Username() + ":" + password))
		secrets = append(secrets, user.Username(), password, basicAuth)
	}
	return append(secrets, p.url.RawQuery)
}

// answer is the HTTP response of the app.
type answer struct {
	status int
	header http.Header
	body   string
}

func (a answer) statusLine() string {
	return strings.TrimSpace(strconv.Itoa(a.status) + " " + http.StatusText(a.status))
}

var markup = regexp.MustCompile(`(?is)<(head|style|script)\b.*?(</(head|style|script)>|$)|<[^>]*>`)

// text returns the body as a person would see it.
func (a answer) text() string {
	if strings.Contains(a.header.Get("Content-Type"), "html") {
		return html.UnescapeString(markup.ReplaceAllLiteralString(a.body, " "))
	}
	return strings.ReplaceAll(a.body, `\/`, "/") // as PHP writes a path in JSON
}

// retryAfter returns how long the app asked to be left alone, or zero.
func (a answer) retryAfter() time.Duration {
	value := a.header.Get("Retry-After")
	if seconds, err := strconv.ParseUint(value, 10, 32); err == nil || errors.Is(err, strconv.ErrRange) {
		return time.Duration(seconds) * time.Second
	}
	until, err := http.ParseTime(value)
	if err != nil {
		return 0
	}
	// The date is by the app's clock, which may not be ours.
	now, err := http.ParseTime(a.header.Get("Date"))
	if err != nil {
		now = time.Now()
	}
	return max(until.Sub(now), 0)
}
