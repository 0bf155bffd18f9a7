package stripe

// customerWire is a customer.
type customerWire struct {
	commonWire
	Email Text `json:"email"`
	Name  Text `json:"name"`
}

func (w *customerWire) read(r reading) *Object {
	customer := &Customer{ID: w.ID, AsOf: r.asOf, Email: w.Email, Name: w.Name}
	r.into.Related.Customers = append(r.into.Related.Customers, customer)
	return nil
}
