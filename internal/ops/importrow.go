package ops

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/jobhook/jobhook"
	"github.com/jobhook/jobhook/registry"
)

// An importRow is a registration as a database or another program exports it.
type importRow struct {
	Settings
	ID     looseText  `json:"id"`
	Tenant looseText  `json:"tenant_id"`
	Secret looseText  `json:"secret"`
	Active *looseBool `json:"active"`
	Events looseList  `json:"events"`

	// Exports tend to have these. They are not kept.
	CreatedAt json.RawMessage `json:"created_at"`
	UpdatedAt json.RawMessage `json:"updated_at"`
}

func parseImportRow(text []byte) (registry.Registration, error) {
	if !utf8.Valid(text) {
		return registry.Registration{}, errors.New("invalid UTF-8")
	}
	var row importRow
	dec := json.NewDecoder(bytes.NewReader(text))
	dec.DisallowUnknownFields()
	if err := dec.Decode(&row); err != nil {
		return registry.Registration{}, explainRow(err)
	}
	row.Settings.Events, row.Settings.Active = (*[]string)(&row.Events), (*bool)(row.Active)
	r := registry.Registration{ID: string(row.ID), Tenant: jobhook.Tenant(row.Tenant), Secret: registry.Secret(row.Secret), Active: true}
	err := row.apply(&r)
	return r, err
}

// explainRow words an error of encoding/json for someone who has only the file.
func explainRow(err error) error {
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		field, _, _ := strings.Cut(strings.TrimPrefix(wrong.Field, "Settings."), ".")
		return &jobhook.FieldError{Field: field, Problem: "cannot be a JSON " + wrong.Value}
	}
	if _, malformed := errors.AsType[*json.SyntaxError](err); malformed {
		return fmt.Errorf("not valid JSON: %w", err)
	}
	if name, unknown := strings.CutPrefix(err.Error(), "json: unknown field "); unknown {
		return fmt.Errorf("unknown field %.42s; remove it, or rename it to one that `hookctl import --help` lists", name)
	}
	return err
}

// looseText is a string, or a number taken as its digits.
type looseText string

func (t *looseText) UnmarshalJSON(text []byte) error {
	if text[0] == '-' || '0' <= text[0] && text[0] <= '9' {
		*t = looseText(text)
		return nil
	}
	return json.Unmarshal(text, (*string)(t))
}

// looseBool is true or false, or 1 or 0, quoted or not.
type looseBool bool

func (b *looseBool) UnmarshalJSON(text []byte) error {
	word := strings.Trim(string(text), `"`)
	value, err := strconv.ParseBool(word)
	if err != nil {
		return fmt.Errorf("active: %.40q is not true or false", word)
	}
	*b = looseBool(value)
	return nil
}

// looseList is an array of strings, or one string. That may itself hold an array,
// which is how a database's JSON column is exported.
type looseList []string

func (l *looseList) UnmarshalJSON(text []byte) error {
	var one string
	if json.Unmarshal(text, &one) != nil {
		return json.Unmarshal(text, (*[]string)(l))
	}
	if json.Unmarshal([]byte(one), (*[]string)(l)) != nil {
		*l = looseList{one}
	}
	return nil
}
