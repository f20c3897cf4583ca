package cli

import (
	"bufio"
	"bytes"
	"cmp"
	"os"
)

// A List prints any number of results in flat memory: as a JSON array, or as a
// table that is aligned a few hundred rows at a time.
type List[T any] struct {
	Count int

	json    *bufio.Writer // nil for a table
	table   *Table
	columns []string
	cells   func(T) []string
}

// NewList returns a list with those columns, whose cells come from cells.
func NewList[T any](o Output, columns []string, cells func(T) []string) *List[T] {
	l := &List[T]{table: NewTable(), columns: columns, cells: cells}
	if o.JSON {
		l.json = bufio.NewWriter(os.Stdout)
	}
	return l
}

// Add prints one result.
func (l *List[T]) Add(result T) error {
	l.Count++
	if l.json != nil {
		item := bytes.NewBufferString(",\n")
		if l.Count == 1 {
			item = bytes.NewBufferString("[")
		}
		encodeErr := WriteJSON(item, result)
		_, err := l.json.Write(bytes.TrimSuffix(item.Bytes(), []byte("\n")))
		return cmp.Or(encodeErr, err)
	}
	if l.Count == 1 {
		l.table.Row(l.columns...)
	}
	l.table.Row(l.cells(result)...)
	if l.Count%500 == 0 {
		return l.table.Flush()
	}
	return nil
}

// Close ends the list. People are told ifEmpty if it had no results.
func (l *List[T]) Close(ifEmpty string) error {
	switch {
	case l.json != nil && l.Count == 0:
		_, _ = l.json.WriteString("[]\n") // Flush returns the error
	case l.json != nil:
		_, _ = l.json.WriteString("]\n")
	case l.Count == 0:
		Notef("%s", ifEmpty)
	}
	if l.json != nil {
		return l.json.Flush()
	}
	return l.table.Flush()
}
