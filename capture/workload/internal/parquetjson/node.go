package parquetjson

import (
	"cmp"
	"errors"
	"io"
	"strings"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"
)

// A node is a part of the schema: a column of values, or a group of further nodes.
type node struct {
	*parquet.Column
	key      []byte // its name as JSON
	children []*node
	leaves   []*cursor // the columns of values at or below it
	// wrapper marks the groups that Parquet puts around the elements of a list, which JSON has no need of.
	wrapper bool
}

func newNode(column *parquet.Column) (*node, error) {
	n := &node{Column: column, key: appendString(nil, column.Name())}
	if column.Leaf() && column.Depth() > 0 {
		n.leaves = []*cursor{{index: column.Index()}}
		return n, nil
	}
	for _, below := range column.Columns() {
		child, err := newNode(below)
		if err != nil {
			return nil, err
		}
		n.children, n.leaves = append(n.children, child), append(n.leaves, child.leaves...)
	}
	if len(n.leaves) == 0 {
		return nil, errors.New("its schema has a group without columns")
	}
	if _, isList := logicalType(column).(*format.ListType); isList && len(n.children) == 1 {
		// Old writers made the repeated group the element itself, and marked that by these names.
		repeated := n.children[0]
		isElement := repeated.Name() == "array" || strings.HasSuffix(repeated.Name(), "_tuple")
		n.wrapper, repeated.wrapper = true, repeated.wrapper || len(repeated.children) == 1 && !isElement
	}
	return n, nil
}

func logicalType(column *parquet.Column) format.LogicalTypeValue {
	if logical := column.Type().LogicalType(); logical != nil {
		return logical.Value
	}
	return nil
}

// open points the columns at the start of a row group.
func (n *node) open(chunks []parquet.ColumnChunk) {
	for _, leaf := range n.leaves {
		leaf.values, leaf.left = parquet.NewColumnChunkValueReader(chunks[leaf.index]), chunks[leaf.index].NumValues()
	}
}

// close ends a row group, whose rows must have used up every value.
func (n *node) close() error {
	for _, leaf := range n.leaves {
		if leaf.values == nil {
			continue
		}
		if leaf.left > 0 {
			return errors.New("a column has more values than there are rows")
		}
		_ = leaf.values.Close() // it only returns buffers
		leaf.values = nil
	}
	return nil
}

// A cursor reads the values of a column one by one.
type cursor struct {
	index  int
	values parquet.ColumnChunkValueReader
	buffer [64]parquet.Value
	ahead  []parquet.Value
	left   int64 // of the values that the guard has counted, those not yet dropped
}

// peek returns a value whose bytes last until it has been dropped.
func (c *cursor) peek() (parquet.Value, error) {
	if c.left == 0 {
		return parquet.Value{}, errors.New("a column ends before the rows do")
	}
	if len(c.ahead) == 0 {
		n, err := c.values.ReadValues(c.buffer[:])
		if c.ahead = c.buffer[:n]; n == 0 {
			return parquet.Value{}, cmp.Or(err, io.ErrNoProgress)
		}
	}
	return c.ahead[0], nil
}

// continues says whether the next value belongs to a list at this repetition level.
func (c *cursor) continues(level int) (bool, error) {
	if c.left == 0 {
		return false, nil
	}
	next, err := c.peek()
	return err == nil && next.RepetitionLevel() >= level, err
}

func (c *cursor) drop() { c.ahead, c.left = c.ahead[1:], c.left-1 }
