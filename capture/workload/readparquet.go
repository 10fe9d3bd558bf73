package workload

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/inferpair/inferpair/capture/workload/internal/parquetjson"
)

const (
	maxParquetPageBytes = 512 << 20
	maxHeldParquetBytes = 128 << 20 // of a Parquet file that has to be read into memory
)

func isParquet(content *bufio.Reader) bool { return beginsWith(content, parquetjson.Magic) }

// readParquet gives each row as an entry. Parquet is read from its end, so content without a file is held in memory.
func readParquet(content io.Reader, file *io.SectionReader, visit visitor) error {
	if file == nil {
		data, err := io.ReadAll(io.LimitReader(content, maxHeldParquetBytes+1))
		if err != nil {
			return err
		} else if len(data) > maxHeldParquetBytes {
			return fmt.Errorf("the Parquet file is over %d MiB, which is the limit if it is piped or compressed "+
				"again: give the file itself", maxHeldParquetBytes>>20)
		}
		file = io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data)))
	}
	rows := parquetjson.NewReader(file, parquetjson.Limits{Row: maxEntryBytes, Pages: maxParquetPageBytes})
	for at, total := (place{"row", 1}), 0; ; at.number++ {
		row, err := rows.Next()
		switch total += len(row); {
		case errors.Is(err, io.EOF):
			return nil
		case total > maxFileBytes:
			err = errFileTooLarge
		case err == nil:
			err = visit.value(at, row)
		}
		if err != nil {
			return at.wrap(err)
		}
	}
}
