package stripe

import (
	"crypto/sha256"
	"fmt"
	"reflect"
	"strings"

	"paidonce/internal/money"
)

// Erased returns a copy of v without anything that could identify a buyer.
//
// It keeps only what is known to be safe, so a field that is added later is
// erased unless its tag says otherwise:
//
//   - Numbers, booleans, IDs, statuses and currencies are kept, and of metadata
//     only the shop's reference.
//   - Any other text, and every pointer, slice and map, is emptied.
//   - The tag erase:"keep" keeps a text. On a pointer or slice it keeps what
//     that holds, by these same rules.
//   - The tag erase:"address" keeps a text unless it holds a mail address.
func Erased[T any](v T) T {
	var erased T
	copyErased(reflect.ValueOf(&erased).Elem(), reflect.ValueOf(v), eraseKeep)
	return erased
}

// The values of the erase tag.
const (
	eraseKeep    = "keep"
	eraseAddress = "address"
)

func copyErased(to, from reflect.Value, tag string) {
	switch value := from.Interface().(type) {
	case ID, Status, money.Currency:
		to.Set(from)
		return
	case Metadata:
		to.Set(reflect.ValueOf(value.onlyReference()))
		return
	}
	switch from.Kind() {
	case reflect.Bool, reflect.Int, reflect.Int64, reflect.Float64:
		to.Set(from)
	case reflect.Struct:
		for field := range from.Type().Fields() {
			if field.IsExported() {
				copyErased(to.FieldByIndex(field.Index), from.FieldByIndex(field.Index), field.Tag.Get("erase"))
			}
		}
	case reflect.String:
		switch tag {
		case eraseKeep:
			to.Set(from)
		case eraseAddress:
			to.SetString(string(Anonymous(Text(from.String()))))
		}
	case reflect.Pointer:
		if tag == eraseKeep && !from.IsNil() {
			to.Set(reflect.New(from.Type().Elem()))
			copyErased(to.Elem(), from.Elem(), tag)
		}
	case reflect.Slice:
		if tag == eraseKeep && !from.IsNil() {
			to.Set(reflect.MakeSlice(from.Type(), from.Len(), from.Len()))
			for i := range from.Len() {
				copyErased(to.Index(i), from.Index(i), tag)
			}
		}
	}
}

func (m Metadata) onlyReference() Metadata {
	if m[ReferenceKey] == "" {
		return nil
	}
	return Metadata{ReferenceKey: string(Anonymous(Text(m[ReferenceKey])))}
}

// Anonymous returns a name as it is, or its digest if it holds a mail address.
func Anonymous(name Text) Text {
	if !strings.Contains(string(name), "@") {
		return name
	}
	digest := sha256.Sum256([]byte(name))
	return Text(fmt.Sprintf("erased_%x", digest[:12]))
}
