package deltasink

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"regexp"
	"slices"
	"strconv"
	"time"

	"github.com/google/uuid"
	"github.com/parquet-go/parquet-go"

	"github.com/kappa/kappa/internal/base/columns"
	"github.com/kappa/kappa/processor"
	"github.com/kappa/kappa/sink"
)

// nullDirectory stands in a directory's name for a partition's null.
const nullDirectory = "__HIVE_DEFAULT_PARTITION__"

// partitionColumn is a top-level column whose values divide the files.
type partitionColumn struct {
	name  string
	index int
	date  bool
}

func partitionColumns(schema *parquet.Schema, row dataType, names []string) (all []partitionColumn, _ error) {
	for i, name := range names {
		leaf, ok := schema.Lookup(name)
		if !ok || !slices.Contains([]string{"string", "date", "boolean", "byte", "short", "integer", "long"}, row.find(name).Type.Type) || slices.Contains(names[:i], name) {
			return nil, fmt.Errorf("Config.PartitionBy has %q; name each once, of the row's strings, dates, booleans and integers", name)
		}
		all = append(all, partitionColumn{name, leaf.ColumnIndex, row.find(name).Type.Type == "date"})
	}
	if len(names) > 0 && len(names) == len(row.Fields) {
		return nil, errors.New("Config.PartitionBy has every column; leave one out")
	}
	return all, nil
}

// text returns a value of the column as the log has it, or nil for a null.
func (c partitionColumn) text(row parquet.Row) (*string, error) {
	v := row[slices.IndexFunc(row, func(v parquet.Value) bool { return v.Column() == c.index })]
	switch {
	case v.IsNull():
		return nil, nil
	case c.date:
		return new(columns.Since1970(int64(v.Int32()), columns.Day).Format(time.DateOnly)), nil
	case v.String() == "" || v.String() == nullDirectory:
		return nil, fmt.Errorf(`the partition column %s is %q, which Delta reads as null; give the field the tag's option "optional" if that is meant`, c.name, v)
	default:
		return new(v.String()), nil
	}
}

// maxDirectory bounds what a directory's name shows of a value. Readers go by the log.
const maxDirectory = 100

var unsafeInName = regexp.MustCompile(`[^a-zA-Z0-9_.-]`)

// part is the rows of one file.
type part[Row any] struct {
	dir    string
	values map[string]*string
	rows   []Row
}

// divide returns the records' rows by partition, in order.
func (t *target[K, V, Row]) divide(records []sink.Record[K, V]) (parts []*part[Row], _ error) {
	var rows []Row
	var positions []processor.Position
	for i, r := range records {
		row, err := t.encoder.Rows(records[i : i+1])
		if err != nil {
			return nil, err
		}
		if rows = append(rows, row...); len(row) > 0 {
			positions = append(positions, r.Position)
		}
	}
	if len(rows) == 0 {
		return nil, nil
	}
	if len(t.partitions) == 0 {
		return []*part[Row]{{values: map[string]*string{}, rows: rows}}, nil
	}
	// Only writing them shows what the columns will hold.
	written := parquet.NewGenericBuffer[Row](t.encoder.Schema)
	if _, err := written.Write(rows); err != nil {
		return nil, err
	}
	reader, flat, byValues := written.Rows(), make([]parquet.Row, 1), map[string]*part[Row]{}
	defer reader.Close()
	for i, row := range rows {
		n, err := reader.ReadRows(flat)
		if n == 0 {
			return nil, cmp.Or(err, io.ErrNoProgress)
		}
		id, values := "", make([]*string, len(t.partitions))
		for j, c := range t.partitions {
			if values[j], err = c.text(flat[0]); err != nil {
				return nil, &processor.RecordError{Position: positions[i], Node: "Delta", Err: err}
			}
			id += strconv.Quote(*cmp.Or(values[j], new("")))
		}
		if byValues[id] == nil {
			byValues[id] = t.newPart(values)
			parts = append(parts, byValues[id])
		}
		byValues[id].rows = append(byValues[id].rows, row)
	}
	return parts, nil
}

func (t *target[K, V, Row]) newPart(values []*string) *part[Row] {
	p := &part[Row]{values: map[string]*string{}}
	for i, c := range t.partitions {
		shown := unsafeInName.ReplaceAllString(*cmp.Or(values[i], new(nullDirectory)), "_")
		p.dir += unsafeInName.ReplaceAllString(c.name, "_") + "=" + shown[:min(len(shown), maxDirectory)] + "/"
		p.values[c.name] = values[i]
	}
	return p
}

// upload writes a part under a name of its own, and returns the action that adds it.
func (t *target[K, V, Row]) upload(ctx context.Context, p *part[Row]) (action, error) {
	var content bytes.Buffer
	if err := t.encoder.Write(&content, p.rows); err != nil {
		return action{}, err
	}
	add := &addFile{
		Path: fmt.Sprintf("%spart-%s.snappy.parquet", p.dir, uuid.NewString()), PartitionValues: p.values, Size: int64(content.Len()),
		ModificationTime: time.Now().UnixMilli(), DataChange: true, Stats: new(fmt.Sprintf(`{"numRecords":%d}`, len(p.rows))),
	}
	if err := t.log.bucket.Put(ctx, path.Join(t.dir, add.Path), &content); err != nil {
		return action{}, outage(err)
	}
	return action{Add: add}, nil
}
