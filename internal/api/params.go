package api

import (
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"paidonce/internal/db"
	"paidonce/internal/ledger"
	"paidonce/internal/web"
)

// A param takes a parameter's value, which is trimmed and not empty. Its error
// completes the sentence "The parameter x …".
type param func(value string) error

// params are the query parameters of a route, by name.
type params map[string]param

// read applies a request's query parameters. An unknown, repeated or empty one is an error. If a mistyped filter
// such as "emial" were skipped, the answer would hold every buyer's orders.
func (p params) read(r *http.Request) error {
	query, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil {
		return invalid("The query cannot be read: %v.", err)
	}
	for _, name := range slices.Sorted(maps.Keys(query)) {
		set := p[name]
		value := strings.TrimSpace(query.Get(name))
		switch {
		case set == nil:
			return web.Problemf(
				http.StatusBadRequest,
				"unknown_parameter",
				"There is no parameter %.100q. This route takes %s.",
				name,
				p.names(),
			)
		case len(query[name]) > 1:
			return invalid("The parameter %s is given more than once.", name)
		case value == "":
			return invalid("The parameter %s is empty. Give it a value or leave it out.", name)
		default:
			if err := set(value); err != nil {
				return invalid("The parameter %s %v.", name, err)
			}
		}
	}
	return nil
}

func (p params) names() string {
	if len(p) == 0 {
		return "none"
	}
	return strings.Join(slices.Sorted(maps.Keys(p)), ", ")
}

func invalid(format string, args ...any) error {
	return web.Problemf(http.StatusBadRequest, "invalid_parameter", format, args...)
}

// party adds the parameters that say who bought.
func (p params) party(to *ledger.Party) params {
	p["customer"] = text(&to.Customer)
	p["email"] = email(&to.Email)
	p["client_reference_id"] = text(&to.ClientReferenceID)
	return p
}

// paging adds the parameters of a list.
func (p params) paging(to *db.Page) params {
	p["starting_after"] = text(&to.After)
	p["limit"] = func(value string) (err error) {
		to.Limit, err = strconv.Atoi(value)
		if err != nil || to.Limit < 1 || to.Limit > db.MaxLimit {
			return fmt.Errorf("must be a whole number from 1 to %d", db.MaxLimit)
		}
		return nil
	}
	return p
}

func text[S ~string](to *S) param {
	return func(value string) error {
		*to = S(value)
		return nil
	}
}

// email puts back each plus sign that was typed into a URL, and so became a space.
func email(to *string) param {
	return func(value string) error {
		*to = strings.ReplaceAll(value, " ", "+")
		return nil
	}
}

func oneOf[S ~string](to *S, allowed []S) param {
	return func(value string) error {
		*to = S(strings.ToLower(value))
		if !slices.Contains(allowed, *to) {
			return fmt.Errorf("must be one of %v", allowed)
		}
		return nil
	}
}

// listResponse turns the result of reading a list into a response. Such a read returns db.ErrNotFound only when
// starting_after names an unknown ID.
func listResponse[T any](list db.List[T], err error) (any, error) {
	if errors.Is(err, db.ErrNotFound) {
		return nil, invalid("The parameter starting_after names nothing in this list.")
	}
	return list, err
}

// getByPathID reads the object that the path's {id} names, and answers 404 if there is none.
func getByPathID[ID ~string, T any](
	r *http.Request,
	q db.Querier,
	what string,
	get func(db.Querier, ID) (T, error),
) (any, error) {
	v, err := get(q, pathID[ID](r))
	if errors.Is(err, db.ErrNotFound) {
		return nil, web.Problemf(http.StatusNotFound, "not_found", "There is no %s %.100q.", what, pathID[ID](r))
	}
	return v, err
}

func pathID[ID ~string](r *http.Request) ID { return ID(strings.TrimSpace(r.PathValue("id"))) }
