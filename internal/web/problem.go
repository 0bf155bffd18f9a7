package web

import "fmt"

// Problem is an error that is meant for the caller of the API.
type Problem struct {
	Status  int
	Code    string
	Message string
}

// Problemf returns a *Problem with a formatted message.
func Problemf(status int, code, format string, args ...any) error {
	return &Problem{status, code, fmt.Sprintf(format, args...)}
}

func (p *Problem) Error() string { return p.Message }
