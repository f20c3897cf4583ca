package jobhook

import (
	"bytes"
	"encoding/json"
	"iter"
	"slices"
	"strings"
	"unicode/utf8"
)

// ParseEvent reads and validates one event. It is stricter than encoding/json,
// which would match a field in any letter case, let a repeated one win, and
// turn bad bytes into U+FFFD, so that two different ids became one. An error is
// a [*FieldError].
func ParseEvent(text []byte) (JobEvent, error) { return Tenant("").ParseEvent(text) }

// ParseEvent is like the function [ParseEvent] for an event that is known to
// be t's: tenant_id may be left out, and must not name another tenant.
func (t Tenant) ParseEvent(text []byte) (JobEvent, error) {
	object, err := compact("event", text)
	if err != nil {
		return JobEvent{}, err
	}
	if object[0] != '{' {
		return JobEvent{}, refuse("event", quote(string(object))+" is not a JSON object")
	}
	e := JobEvent{Tenant: t}
	seen := make([]string, 0, 6)
	for key, value := range members(object) {
		field, err := decodeString("event", key)
		if err != nil {
			return JobEvent{}, err
		}
		if slices.Contains(seen, field) {
			return JobEvent{}, refuse(field, "is given twice")
		}
		seen = append(seen, field)
		if err := e.set(field, value); err != nil {
			return JobEvent{}, err
		}
	}
	if t != "" && e.Tenant != t {
		return JobEvent{}, refuse("tenant_id", quote(string(e.Tenant))+" is not the tenant of this call, "+quote(string(t)))
	}
	return e.checked()
}

// UnmarshalJSON implements [json.Unmarshaler] with [ParseEvent].
func (e *JobEvent) UnmarshalJSON(text []byte) (err error) {
	*e, err = ParseEvent(text)
	return err
}

func (e *JobEvent) set(field string, value []byte) error {
	switch field {
	case "data":
		e.Data = value
		return nil
	case "tenant_id", "job_id", "event_id", "event_type", "timestamp":
	default:
		return refuse("event", "unknown field "+quote(field)+
			"; the fields are tenant_id, job_id, event_type, data, timestamp and event_id")
	}

	var text string
	var err error
	switch first := value[0]; {
	case first == 'n':
		return nil
	case first == '"':
		if text, err = decodeString(field, value); err != nil {
			return err
		}
	case first == '-' || '0' <= first && first <= '9':
		text = string(value)
	default:
		return refuse(field, quote(string(value))+" is not a string")
	}

	switch field {
	case "tenant_id":
		e.Tenant = Tenant(text)
	case "job_id":
		e.JobID = text
	case "event_type":
		e.Type = EventType(text)
	case "timestamp":
		e.Timestamp, err = ParseTimestamp(text)
	case "event_id":
		if text == "" {
			return refuse(field, "is empty; give an id or leave the field out")
		}
		e.EventID = text
	}
	return err
}

// decodeString decodes a valid JSON string, and refuses one that is not text.
func decodeString(field string, literal []byte) (string, error) {
	if !utf8.Valid(literal) {
		return "", refuse(field, "invalid UTF-8")
	}
	if !bytes.ContainsRune(literal, '\\') {
		return string(literal[1 : len(literal)-1]), nil
	}
	var text string
	if err := json.Unmarshal(literal, &text); err != nil {
		return "", refuse(field, err.Error())
	}
	// Half a surrogate pair decodes to a U+FFFD that the literal did not spell.
	spelled := strings.ToLower(strings.ReplaceAll(string(literal), `\\`, "_"))
	if strings.Count(text, "\uFFFD") > strings.Count(spelled, "\uFFFD")+strings.Count(spelled, `\ufffd`) {
		return "", refuse(field, "invalid UTF-8: half of a surrogate pair")
	}
	return text, nil
}

// members yields the keys and values of a valid, compact JSON object.
func members(object []byte) iter.Seq2[[]byte, []byte] {
	return func(yield func(key, value []byte) bool) {
		for rest := object[1:]; len(rest) > 1; {
			keyLen := stringLen(rest)
			key, value := rest[:keyLen], rest[keyLen+1:]
			valueLen, _ := measure(value)
			if !yield(key, value[:valueLen:valueLen]) {
				return
			}
			rest = value[valueLen+1:]
		}
	}
}

// measure returns the length and nesting depth of the first value in text,
// which is a piece of valid, compact JSON.
func measure(text []byte) (length, maxDepth int) {
	depth := 0
	for i := 0; i < len(text); i++ {
		switch text[i] {
		case '"':
			i += stringLen(text[i:]) - 1
		case '{', '[':
			depth++
			maxDepth = max(maxDepth, depth)
		case '}', ']':
			if depth--; depth < 0 {
				return i, maxDepth
			}
		case ',':
			if depth == 0 {
				return i, maxDepth
			}
		}
	}
	return len(text), maxDepth
}

// stringLen returns the length of the valid JSON string that starts text.
func stringLen(text []byte) int {
	i := 1
	for ; text[i] != '"'; i++ {
		if text[i] == '\\' {
			i++
		}
	}
	return i + 1
}
