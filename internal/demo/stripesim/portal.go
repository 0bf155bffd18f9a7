package stripesim

import (
	"html/template"
	"net/http"
)

const portalPath = "/portal/"

type portalSession struct {
	header
	Customer  string `json:"customer"`
	ReturnURL text   `json:"return_url"`
	URL       string `json:"url"`
}

func (p *portalSession) render(view) any { return p }

func (s *Stripe) postPortal(c *call) any {
	c.need("customer")
	returnURL := c.webURL("return_url")
	owner, _ := named[*customer](c, "customer", "customer")
	if !c.valid() {
		return nil
	}
	p := &portalSession{header: s.newHeader("bps", "billing_portal.session"), Customer: owner.ID, ReturnURL: text(returnURL)}
	p.URL = s.URL + portalPath + p.ID
	return store(s, p)
}

var portalPage = template.Must(template.New("portal").Parse(`<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Simulated customer portal</title>
<style>body{font:1rem/1.6 system-ui;max-width:26rem;margin:4rem auto;padding:0 1rem}</style>
<h1>Simulated customer portal</h1>
<p>At Stripe, the customer {{.Customer}} would change or cancel their subscriptions here.</p>
{{with .ReturnURL}}<p><a href="{{.}}">Return to the shop</a></p>{{end}}
</html>
`))

func (s *Stripe) showPortal(w http.ResponseWriter, r *http.Request) {
	var session *portalSession
	s.locked(func() { session, _ = s.objects[r.PathValue("id")].(*portalSession) })
	if session == nil {
		http.NotFound(w, r)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	_ = portalPage.Execute(w, session) // It fails only if the browser has left.
}
