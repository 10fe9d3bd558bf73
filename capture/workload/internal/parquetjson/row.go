package parquetjson

import (
	"cmp"
	"errors"
	"fmt"
)

// A rowWriter puts a row together from its columns, as JSON. The library would build maps, which lose the order of
// fields, and would hold a row of any size.
//
// Parquet gives each value two levels. The definition level says how far down its path the fields are present, and the
// repetition level says which list on that path it continues.
type rowWriter struct {
	root  *node
	limit int
	text  []byte
}

// next returns a row that is valid until the next call.
func (w *rowWriter) next() ([]byte, error) {
	for _, leaf := range w.root.leaves {
		if value, err := leaf.peek(); err != nil {
			return nil, err
		} else if value.RepetitionLevel() != 0 {
			return nil, errors.New("its columns disagree on where a row begins")
		}
	}
	w.text = w.text[:0]
	err := w.writeContent(w.root)
	return w.text, err
}

// writeField writes a node, which may be absent or repeated.
func (w *rowWriter) writeField(n *node) error {
	first, err := n.leaves[0].peek()
	switch {
	case err != nil:
		return err
	case first.DefinitionLevel() < n.MaxDefinitionLevel():
		return w.writeAbsent(n)
	case !n.Repeated():
		return w.writeContent(n)
	}
	for separator := byte('['); ; separator = ',' {
		w.text = append(w.text, separator)
		if err := w.writeContent(n); err != nil {
			return err
		}
		if more, err := n.leaves[0].continues(n.MaxRepetitionLevel()); !more {
			w.text = append(w.text, ']')
			return err
		}
	}
}

// writeAbsent writes a null or an empty list, for which every column below holds one value.
func (w *rowWriter) writeAbsent(n *node) error {
	for _, leaf := range n.leaves {
		if _, err := leaf.peek(); err != nil {
			return err
		}
		leaf.drop()
	}
	if n.Repeated() {
		w.text = append(w.text, "[]"...)
	} else {
		w.text = append(w.text, "null"...)
	}
	return w.checkRoom(0)
}

// writeContent writes one occurrence of a node that is present.
func (w *rowWriter) writeContent(n *node) error {
	switch {
	case n.children == nil:
		value, err := n.leaves[0].peek()
		if err := cmp.Or(err, w.checkRoom(len(bytesOf(value)))); err != nil {
			return err
		}
		w.text = appendValue(w.text, value, logicalType(n.Column))
		n.leaves[0].drop()
		return nil
	case n.wrapper:
		return w.writeField(n.children[0])
	}
	separator := byte('{')
	for _, child := range n.children {
		w.text, separator = append(append(append(w.text, separator), child.key...), ':'), ','
		if err := w.writeField(child); err != nil {
			return err
		}
	}
	w.text = append(w.text, '}')
	return nil
}

func (w *rowWriter) checkRoom(needed int) error {
	if len(w.text)+needed > w.limit {
		return refusal(fmt.Sprintf("the row is over %d MiB, which is the limit: shorten it", w.limit>>20))
	}
	return nil
}
