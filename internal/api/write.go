package api

import (
	"context"
	"errors"
	"net/http"
	"reflect"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"paidonce/internal/benefit/credit"
	"paidonce/internal/billing"
	"paidonce/internal/web"
)

const maxBody = 256 << 10

// post returns the endpoint of a write, whose body is the JSON of a Request.
func post[Request, Result any](write func(context.Context, Request) (Result, error)) endpoint {
	return func(r *http.Request) (any, error) {
		if err := (params{}).read(r); err != nil {
			return nil, err
		}
		var request Request
		body := http.MaxBytesReader(nil, r.Body, maxBody)
		if err := json.UnmarshalRead(body, &request, json.RejectUnknownMembers(true)); err != nil {
			return nil, badBody(err)
		}
		result, err := write(r.Context(), request)
		if failure, ok := errors.AsType[*billing.Error](err); ok {
			return nil, web.Problemf(writeStatuses[failure.Code], string(failure.Code), "%s", failure.Message)
		}
		return result, err
	}
}

// writeStatuses gives the HTTP status of each way in which a write can fail.
var writeStatuses = map[billing.Code]int{
	billing.InvalidParameter:  http.StatusBadRequest,
	billing.StripeRefused:     http.StatusBadRequest,
	billing.NoCustomer:        http.StatusNotFound,
	billing.ReferenceConflict: http.StatusConflict,
	billing.AlreadyPaid:       http.StatusConflict,
	billing.OutcomeUnknown:    http.StatusBadGateway,
	billing.StripeUnavailable: http.StatusBadGateway,
	billing.NoStripeKey:       http.StatusServiceUnavailable,
}

// jsonKinds names what a Go type is in JSON.
var jsonKinds = map[reflect.Kind]string{
	reflect.String: "a string",
	reflect.Int64:  "a whole number, with no quotes or decimal point",
	reflect.Bool:   "true or false",
	reflect.Slice:  "an array",
	reflect.Map:    "an object",
	reflect.Struct: "an object",
}

func badBody(err error) error {
	if errors.As(err, new(*http.MaxBytesError)) {
		return web.Problemf(http.StatusRequestEntityTooLarge, "too_large", "The body is larger than %d KiB.", maxBody>>10)
	}
	e, wellFormed := errors.AsType[*json.SemanticError](err)
	switch {
	case !wellFormed:
		return web.Problemf(
			http.StatusBadRequest,
			"invalid_json",
			"The body must be one JSON object: %.200s.",
			strings.TrimPrefix(err.Error(), "jsontext: "),
		)
	case e.JSONPointer == "":
		return web.Problemf(http.StatusBadRequest, "invalid_json", "The body must be one JSON object, in braces.")
	case errors.Is(err, json.ErrUnknownName):
		return web.Problemf(
			http.StatusBadRequest,
			"unknown_parameter",
			"There is no field %.100q. docs/openapi.yaml lists them.",
			fieldAt(e.JSONPointer),
		)
	case e.GoType == reflect.TypeFor[credit.Amount]():
		return invalid("The field %s cannot be read: %v.", fieldAt(e.JSONPointer), e.Err)
	case errors.Is(err, billing.ErrBadParams):
		return invalid("The field stripe %v.", e.Err)
	case errors.Is(err, billing.ErrNotPositive):
		return invalid(
			"The field %s %v, with no quotes or decimal point.",
			fieldAt(e.JSONPointer),
			billing.ErrNotPositive,
		)
	}
	return invalid("The field %.100s must be %s.", fieldAt(e.JSONPointer), jsonKinds[e.GoType.Kind()])
}

// fieldAt writes /items/0/price as items[0].price.
func fieldAt(pointer jsontext.Pointer) (field string) {
	for token := range pointer.Tokens() {
		if _, err := strconv.Atoi(token); err == nil {
			field += "[" + token + "]"
		} else {
			field += "." + token
		}
	}
	return strings.TrimPrefix(field, ".")
}
