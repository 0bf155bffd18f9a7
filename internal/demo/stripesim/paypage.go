package stripesim

import (
	"cmp"
	"html/template"
	"net/http"
	"strings"
)

const payPath = "/pay/"

var payPage = template.Must(template.New("pay").Parse(`<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Simulated checkout</title>
<style>body{font:1rem/1.6 system-ui;max-width:26rem;margin:4rem auto;padding:0 1rem}input,button{font:inherit;padding:.4rem .8rem}</style>
<h1>Simulated checkout</h1>
<p>This page stands in for Stripe. No money moves.</p>
{{if and .Declined (eq .Status "open")}}<p role="alert">The card was declined.</p>{{end}}
<ul>{{range .Items}}<li>{{with .Quantity}}{{.}} × {{end}}{{.Description}}</li>{{end}}</ul>
{{if eq .Status "open"}}<form method="post">
<label>Email <input name="email" type="email" value="{{.Email}}" required></label>
<button>Pay</button>
<button name="decline" value="yes">Decline the card</button>
</form>{{else}}<p>This checkout is {{.Status}}.</p>{{end}}
</html>
`))

type payPageData struct {
	Items    []*lineItem
	Status   string
	Email    text
	Declined bool
}

func (s *Stripe) showPayPage(w http.ResponseWriter, r *http.Request) {
	var data *payPageData
	s.locked(func() {
		if cs, ok := s.objects[r.PathValue("id")].(*session); ok {
			data = &payPageData{Items: cs.items, Status: cs.Status, Email: cmp.Or(s.contactOf(cs.spec.Buyer).Email, defaultEmail)}
			data.Declined = cs.intent != nil && cs.intent.awaitsBuyer()
		}
	})
	if data == nil {
		http.NotFound(w, r)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	_ = payPage.Execute(w, data) // It fails only if the browser has left.
}

func (s *Stripe) submitPayPage(w http.ResponseWriter, r *http.Request) {
	r.Body = http.MaxBytesReader(w, r.Body, maxBodyBytes)
	email, next := r.PostFormValue("email"), r.URL.Path
	outcome := Succeeds
	if r.PostFormValue("decline") != "" {
		outcome = Declined
	}
	s.act(func() Result {
		cs, ok := s.objects[r.PathValue("id")].(*session)
		if ok && cs.Status == "open" {
			cs.spec.Buyer.Email = cmp.Or(email, cs.spec.Buyer.Email)
			s.paySession(cs, outcome)
		}
		if ok && cs.Status == "complete" && cs.SuccessURL != "" {
			next = strings.ReplaceAll(string(cs.SuccessURL), sessionIDSlot, cs.ID)
		}
		return Result{}
	})
	http.Redirect(w, r, next, http.StatusSeeOther)
}
