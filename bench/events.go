//go:build linux

package main

import (
	"crypto/hmac"
	cryptorand "crypto/rand"
	"crypto/sha256"
	_ "embed"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"
)

// maxEvents keeps one load's requests within about 3 GB of memory.
const maxEvents = 1_000_000

//go:embed event.json.tmpl
var eventTemplate string

var webhookSecret = "whsec_" + cryptorand.Text()

// A request is a whole signed HTTP request, in pieces so that large ones can share their bulk.
type request [][]byte

// randomIDs makes Stripe's IDs random throughout, the hardest case for an index.
var randomIDs bool

// sales counts the events made so far.
var sales int

// stripeID returns an ID shaped like Stripe's: the second of its creation, the
// account, and a random part. The seconds pass as at Stripe's limit of 100 sales in each.
func stripeID() string {
	if randomIDs {
		return randomID(24)
	}
	second := make([]byte, 5)
	for i, rest := len(second)-1, sales/100; i >= 0; i, rest = i-1, rest/len(alphabet) {
		second[i] = alphabet[rest%len(alphabet)]
	}
	return "3" + string(second) + "ExampleAcc" + randomID(8)
}

// newEvent returns a payment_intent.succeeded event for a new sale.
func newEvent(reference string) []byte { return render(newSale(reference)) }

// newSale returns the values that eventTemplate takes.
func newSale(reference string) map[string]string {
	sales++
	return map[string]string{
		"event":     stripeID(),
		"payment":   stripeID(),
		"charge":    stripeID(),
		"method":    randomID(24),
		"secret":    randomID(25),
		"request":   randomID(14),
		"key":       randomID(36),
		"buyer":     "sample-" + strings.ToLower(randomID(10)),
		"name":      "Sample Buyer",
		"customer":  "null",
		"reference": reference,
		"amount":    strconv.Itoa(500 + rand.N(20_000)),
		"created":   strconv.FormatInt(time.Now().Unix(), 10),
	}
}

func render(sale map[string]string) []byte {
	return []byte(os.Expand(eventTemplate, func(name string) string { return sale[name] }))
}

func newReference() string { return "order-" + randomID(16) }

// newRequests returns n deliveries of new events. Their signatures last five minutes.
func newRequests(n int) []request {
	requests := make([]request, n)
	for i := range requests {
		requests[i] = newRequest(newEvent(newReference()))
	}
	return requests
}

// newRequest signs an event. The request is one piece, so it takes one system call to send.
func newRequest(event []byte) request {
	return request{slices.Concat(sign(event)...)}
}

// newLargeRequests returns n deliveries of new events of exactly size bytes,
// filled out by a field that does not compress well.
func newLargeRequests(n, size int) []request {
	const before, after = `{"padding": "`, `",`
	padding := []byte(randomID(size))
	requests := make([]request, n)
	for i := range requests {
		rest := newEvent(newReference())[len("{"):]
		requests[i] = sign([]byte(before), padding[:size-len(before)-len(after)-len(rest)], []byte(after), rest)
	}
	return requests
}

// sign puts the headers that Stripe would send in front of a body.
func sign(body ...[]byte) request {
	now, length := time.Now().Unix(), 0
	mac := hmac.New(sha256.New, []byte(webhookSecret))
	mac.Write(fmt.Appendf(nil, "%d.", now))
	for _, piece := range body {
		mac.Write(piece)
		length += len(piece)
	}
	head := fmt.Appendf(nil, "POST /webhooks/stripe HTTP/1.1\r\n"+
		"Host: localhost\r\n"+
		"Content-Type: application/json; charset=utf-8\r\n"+
		"Content-Length: %d\r\n"+
		"Stripe-Signature: t=%d,v1=%x\r\n\r\n", length, now, mac.Sum(nil))
	return append(request{head}, body...)
}

const alphabet = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"

func randomID(length int) string {
	id := make([]byte, length)
	for i := range id {
		id[i] = alphabet[rand.N(len(alphabet))]
	}
	return string(id)
}
