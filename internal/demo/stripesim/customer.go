package stripesim

import "cmp"

// Buyer is who pays.
type Buyer struct {
	Email    string
	Name     string
	Shipping *Shipping
	Customer string // An existing customer's ID, whose email and name are the defaults.
}

// Shipping is where goods go.
type Shipping struct {
	Address Address `json:"address"`
	Name    string  `json:"name"`
}

// Address is a postal address.
type Address struct {
	City       string `json:"city"`
	Country    string `json:"country"`
	Line1      string `json:"line1"`
	Line2      string `json:"line2"`
	PostalCode string `json:"postal_code"`
	State      string `json:"state"`
}

// contact is Stripe's billing_details and customer_details.
type contact struct {
	Address *Address `json:"address"`
	Email   text     `json:"email"`
	Name    text     `json:"name"`
	Phone   text     `json:"phone"`
}

type customer struct {
	header
	contact
	Metadata Metadata  `json:"metadata"`
	Shipping *Shipping `json:"shipping"`

	sessions      []*session
	subscriptions []*subscription
}

func (c *customer) render(view) any { return c }

// CreateCustomer makes a customer whom later sales can name.
func (s *Stripe) CreateCustomer(b Buyer) Result {
	return s.act(func() Result { return Result{Customer: s.customerFor(b).ID} })
}

// DeleteCustomer deletes a customer, which cancels their subscriptions.
func (s *Stripe) DeleteCustomer(id string) Result {
	return s.act(func() Result {
		c := get[*customer](s, id)
		s.emit("customer.deleted", c)
		for _, sub := range c.subscriptions {
			if sub.EndedAt == 0 {
				s.endSubscription(sub)
			}
		}
		return Result{Customer: id}
	})
}

// knownCustomer returns nil for a guest.
func (s *Stripe) knownCustomer(b Buyer) *customer {
	if b.Customer == "" {
		return nil
	}
	return get[*customer](s, b.Customer)
}

// customerFor makes a customer of a guest.
func (s *Stripe) customerFor(b Buyer) *customer {
	if c := s.knownCustomer(b); c != nil {
		return c
	}
	c := store(s, &customer{header: s.newHeader("cus", "customer"), contact: s.contactOf(b), Shipping: b.Shipping})
	s.emit("customer.created", c)
	return c
}

func (s *Stripe) contactOf(b Buyer) contact {
	details := contact{Email: text(b.Email), Name: text(b.Name)}
	if c := s.knownCustomer(b); c != nil {
		details.Email, details.Name = cmp.Or(details.Email, c.Email), cmp.Or(details.Name, c.Name)
	}
	return details
}
