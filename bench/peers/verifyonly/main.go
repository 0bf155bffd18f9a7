// Verifyonly checks a webhook's signature and stores nothing. It shows the most
// that net/http and the load generator can reach on a machine.
package main

import (
	"io"
	"log"
	"net/http"
	"os"

	"github.com/stripe/stripe-go/v82/webhook"
)

func main() {
	secret := os.Getenv("STRIPE_WEBHOOK_SECRET")
	http.HandleFunc("POST /webhooks/stripe", func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, 1<<20))
		if err == nil {
			err = webhook.ValidatePayload(body, r.Header.Get("Stripe-Signature"), secret)
		}
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		_, _ = io.WriteString(w, `{"received":true}`)
	})
	log.Fatal(http.ListenAndServe(os.Getenv("ADDR"), nil))
}
