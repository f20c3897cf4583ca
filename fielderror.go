package jobhook

import (
	"fmt"
	"strconv"
)

// A FieldError says which field of some input was refused, and why. Nothing
// was stored, and sending the same input again will not help.
type FieldError struct {
	Field   string // as it is spelled in JSON, such as "job_id"
	Problem string
	Err     error // the error behind Problem, if any
}

func (e *FieldError) Error() string { return e.Field + ": " + e.Problem }

func (e *FieldError) Unwrap() error { return e.Err }

func refuse(field, problem string) error {
	return &FieldError{Field: field, Problem: problem}
}

// quote shows the start of a bad value, with anything unprintable escaped.
func quote(value string) string {
	quoted := fmt.Sprintf("%.40q", value)
	if quoted != strconv.Quote(value[:min(len(value), 256)]) {
		quoted += "…"
	}
	return quoted
}
