// Package stripesim is a stateful simulated Stripe on loopback, for the demo and for tests.
//
// A script plays the shop and its buyers through methods such as [Stripe.Checkout] and
// [Stripe.Refund]. Each changes objects as Stripe would and returns the events that Stripe would
// emit, which the script may [Stripe.Deliver] in any order. The HTTP API serves the same objects to
// a real Stripe client. An action that Stripe would never allow, such as capturing a payment that
// was not authorised, is a mistake in the script and panics.
package stripesim

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"
)

// Version is a Stripe API version in which events can be rendered.
type Version string

// The versions whose differences are simulated. The HTTP API always answers in Basil.
const (
	V2023  Version = "2023-10-16"
	Basil  Version = "2025-08-27.basil"
	Clover Version = "2025-10-29.clover"
)

// BeforeBasil reports whether invoices name their payment directly, with no invoice_payment events.
func (v Version) BeforeBasil() bool { return v < "2025-03-31" }

// Options describe the simulated account. The zero value is a test-mode account on Basil, in real time.
type Options struct {
	Seed          uint64 // The same seed and script give the same IDs.
	Livemode      bool
	Version       Version             // Of events.
	Now           time.Time           // If set, the clock stands still here until it is moved.
	Clock         func() time.Time    // Takes the place of real time, in Date headers too.
	Disorder      func(Events) Events // Repeats and reorders the events of an action before AutoDeliver posts them.
	Key           string              // The secret key that the API accepts.
	WebhookSecret string
}

// Stripe is one simulated account. It is safe for concurrent use.
type Stripe struct {
	URL           string // The API's base URL; empty after New.
	Key           string
	WebhookSecret string
	Livemode      bool

	realTime func() time.Time
	disorder func(Events) Events

	server *http.Server
	client *http.Client
	ctx    context.Context // Ends on Close.
	cancel context.CancelFunc

	mu      sync.Mutex
	version Version
	frozen  time.Time
	random  *rand.Rand
	seq     int64
	silent  bool

	settlement settlement

	objects         map[string]object
	sessions        []*session
	intents         []*paymentIntent
	charges         []*charge
	invoices        []*invoice
	invoicePayments []*invoicePayment
	subscriptions   []*subscription
	refunds         []*refund
	disputes        []*dispute
	creditNotes     []*creditNote
	fraudWarnings   []*fraudWarning
	transactions    []*balanceTransaction
	customers       []*customer
	products        []*product
	prices          []*price
	endpoints       []*webhookEndpoint
	events          []*storedEvent

	emitted []Event      // By the action under way.
	cause   eventRequest // The API request behind the action under way, if any.
	outbox  outbox
	traffic traffic
}

// New returns an account that does not listen: enough for scripts that only need events.
func New(o Options) *Stripe {
	s := &Stripe{
		Livemode:      o.Livemode,
		WebhookSecret: cmp.Or(o.WebhookSecret, "whsec_simulatedSigningSecret0123456789"),
		client:        &http.Client{Timeout: deliveryTimeout, Transport: &http.Transport{MaxIdleConnsPerHost: 32}},
		version:       cmp.Or(o.Version, Basil),
		frozen:        o.Now,
		random:        rand.New(rand.NewPCG(o.Seed, 0)),
		objects:       map[string]object{},
	}
	s.realTime, s.disorder = o.Clock, o.Disorder
	if o.Clock == nil {
		s.realTime = time.Now
	}
	if o.Disorder == nil {
		s.disorder = func(events Events) Events { return events }
	}
	s.Key = cmp.Or(o.Key, "sk_"+s.mode()+"_simulated")
	s.ctx, s.cancel = context.WithCancel(context.Background())
	s.outbox.idle.L = &s.mu
	s.traffic.keys = map[string]*keyedCall{}
	return s
}

// Start returns an account that serves its API on a free loopback port until Close.
func Start(o Options) (*Stripe, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, fmt.Errorf("start simulated Stripe: %w", err)
	}
	s := New(o)
	s.URL = "http://" + listener.Addr().String()
	s.server = &http.Server{Handler: s.routes(), ReadHeaderTimeout: 10 * time.Second}
	go func() { _ = s.server.Serve(listener) }() // Serve ends only on Close.
	return s, nil
}

// Close stops the API and any automatic deliveries.
func (s *Stripe) Close() {
	s.cancel()
	if s.server != nil {
		s.server.Close()
	}
	s.Flush()
	s.client.CloseIdleConnections()
}

// Now reads the clock that dates objects and events. Signatures and Date headers use real time.
func (s *Stripe) Now() time.Time {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.clock()
}

// SetNow stops the clock at t. The zero time returns it to real time.
func (s *Stripe) SetNow(t time.Time) { s.locked(func() { s.frozen = t }) }

// Advance moves the clock by d and stops it there.
func (s *Stripe) Advance(d time.Duration) { s.locked(func() { s.frozen = s.clock().Add(d) }) }

// SetVersion chooses the API version of later events.
func (s *Stripe) SetVersion(v Version) { s.locked(func() { s.version = v }) }

// SetSilent stops or resumes the emitting of events, which take most of the time and memory of a
// large history.
func (s *Stripe) SetSilent(silent bool) { s.locked(func() { s.silent = silent }) }

// Result names the objects that an action concerned, where they exist, and the events it caused.
type Result struct {
	Session       string
	PaymentIntent string
	Charge        string
	Invoice       string
	Subscription  string
	Customer      string
	Refund        string
	Dispute       string
	CreditNote    string
	FraudWarning  string
	Price         string
	Product       string

	URL    string // The session's payment page, while it is open.
	Events Events
}

func (s *Stripe) locked(f func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	f()
}

// act runs one action atomically and collects its events.
func (s *Stripe) act(action func() Result) Result {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.emitted = nil
	result := action()
	result.Events = s.emitted
	s.send(s.disorder(slices.Clone(s.emitted)))
	return result
}

func (s *Stripe) clock() time.Time {
	if s.frozen.IsZero() {
		return s.realTime()
	}
	return s.frozen
}

func (s *Stripe) now() int64 { return s.clock().Unix() }

func (s *Stripe) mode() string {
	if s.Livemode {
		return "live"
	}
	return "test"
}

func (s *Stripe) newID(prefix string) string {
	const alphabet = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
	var id [24]byte
	for i := range id {
		id[i] = alphabet[s.random.IntN(len(alphabet))]
	}
	return prefix + "_" + string(id[:])
}

func (s *Stripe) newIdentity(prefix, kind string) identity {
	s.seq++
	return identity{ID: s.newID(prefix), Object: kind, at: s.now(), seq: s.seq}
}

func (s *Stripe) newHeader(prefix, kind string) header {
	id := s.newIdentity(prefix, kind)
	return header{identity: id, Created: id.at, Livemode: s.Livemode}
}

// newLineIdentity sorts earlier lines as newer, since lists run newest first and lines first to last.
func (s *Stripe) newLineIdentity(prefix, kind string) identity {
	id := s.newIdentity(prefix, kind)
	id.at, id.seq = 0, -id.seq
	return id
}

// store makes o findable by ID and adds it to lists that are kept oldest first.
func store[T object](s *Stripe, o T, lists ...*[]T) T {
	s.objects[o.ident().ID] = o
	for _, list := range lists {
		i, _ := position(*list, o.ident())
		*list = slices.Insert(*list, i, o)
	}
	return o
}

func position[T object](list []T, id *identity) (int, bool) {
	return slices.BinarySearchFunc(list, id, func(o T, id *identity) int {
		return cmp.Or(cmp.Compare(o.ident().at, id.at), cmp.Compare(o.ident().seq, id.seq))
	})
}

// get finds an object that a script names.
func get[T object](s *Stripe, id string) T {
	o, ok := s.objects[id].(T)
	require(ok, "no %T has the ID %q", o, id)
	return o
}

// Misuse is what an action panics with when it is asked for something that cannot happen at Stripe.
type Misuse string

func (m Misuse) Error() string { return "stripesim: " + string(m) }

func require(ok bool, format string, args ...any) {
	if !ok {
		panic(Misuse(fmt.Sprintf(format, args...)))
	}
}
