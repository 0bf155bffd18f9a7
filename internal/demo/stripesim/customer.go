package stripesim

import "cmp"

// Buyer is who pays.
type Buyer struct {
	Email    string
	Name     string
	Phone    string
	Billing  *Address
	TaxID    *TaxID
	Shipping *Shipping
	Customer string // An existing customer's ID, whose details are the defaults.
}

// or fills what b leaves empty from other.
func (b Buyer) or(other Buyer) Buyer {
	return Buyer{
		Email: cmp.Or(b.Email, other.Email), Name: cmp.Or(b.Name, other.Name), Phone: cmp.Or(b.Phone, other.Phone),
		Billing: cmp.Or(b.Billing, other.Billing), TaxID: cmp.Or(b.TaxID, other.TaxID),
		Shipping: cmp.Or(b.Shipping, other.Shipping), Customer: cmp.Or(b.Customer, other.Customer),
	}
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

// TaxID is a buyer's tax number, such as one of the type eu_vat.
type TaxID struct {
	Type  string `json:"type"`
	Value string `json:"value"`
}

func (id *TaxID) list() []TaxID {
	if id == nil {
		return nil
	}
	return []TaxID{*id}
}

// contact is Stripe's billing_details, and the heart of a customer and of customer_details.
type contact struct {
	Address *Address `json:"address"`
	Email   text     `json:"email"`
	Name    text     `json:"name"`
	Phone   text     `json:"phone"`
}

func (c contact) or(other contact) contact {
	return contact{
		Address: cmp.Or(c.Address, other.Address), Email: cmp.Or(c.Email, other.Email),
		Name: cmp.Or(c.Name, other.Name), Phone: cmp.Or(c.Phone, other.Phone),
	}
}

type customer struct {
	header
	contact
	Balance  int64     `json:"balance"` // Negative when the shop owes the customer.
	Metadata Metadata  `json:"metadata"`
	Shipping *Shipping `json:"shipping"`

	deleted       bool
	taxID         *TaxID
	sessions      []*session
	subscriptions []*subscription
}

type deletedCustomer struct {
	identity
	Deleted bool `json:"deleted"`
}

func (c *customer) render(view) any {
	if c.deleted {
		return deletedCustomer{identity: c.identity, Deleted: true}
	}
	return c
}

// CreateCustomer makes a customer whom later sales can name.
func (s *Stripe) CreateCustomer(b Buyer) Result {
	return s.act(func() Result { return Result{Customer: s.customerFor(b).ID} })
}

// UpdateCustomer changes the details that are set in changes. Later invoices are billed to the new ones.
func (s *Stripe) UpdateCustomer(id string, changes Buyer) Result {
	return s.act(func() Result {
		c := get[*customer](s, id)
		changes.Customer = id
		s.update("customer.updated", c, func() {
			c.contact = s.contactOf(changes)
			c.Shipping, c.taxID = cmp.Or(changes.Shipping, c.Shipping), cmp.Or(changes.TaxID, c.taxID)
		})
		return Result{Customer: id}
	})
}

// CreditCustomer adds to the balance that pays a customer's next invoices. A negative amount is a debt,
// which the next invoice collects.
func (s *Stripe) CreditCustomer(id string, amount int64) Result {
	return s.act(func() Result {
		s.changeBalance(get[*customer](s, id), -amount)
		return Result{Customer: id}
	})
}

// DeleteCustomer deletes a customer, which cancels their subscriptions.
func (s *Stripe) DeleteCustomer(id string) Result {
	return s.act(func() Result {
		c := get[*customer](s, id)
		s.emit("customer.deleted", c)
		c.deleted = true
		for _, sub := range c.subscriptions {
			if sub.EndedAt == 0 {
				s.endSubscription(sub)
			}
		}
		return Result{Customer: id}
	})
}

func (s *Stripe) changeBalance(c *customer, by int64) {
	if by != 0 {
		s.update("customer.updated", c, func() { c.Balance += by })
	}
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
	c := &customer{header: s.newHeader("cus", "customer"), contact: s.contactOf(b), Shipping: b.Shipping, taxID: b.TaxID}
	s.emit("customer.created", store(s, c, &s.customers))
	return c
}

func (s *Stripe) contactOf(b Buyer) contact {
	details := contact{Address: b.Billing, Email: text(b.Email), Name: text(b.Name), Phone: text(b.Phone)}
	if c := s.knownCustomer(b); c != nil {
		return details.or(c.contact)
	}
	return details
}

func (s *Stripe) listCustomers(c *call) any {
	email := c.text("email")
	return datedPage(c, s.customers, func(row *customer) bool { return !row.deleted && matches(email, string(row.Email)) })
}
