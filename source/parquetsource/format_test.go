package parquetsource_test

import (
	"bytes"
	"io"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kappa/kappa/sink"
	"github.com/kappa/kappa/sink/filesink/parquetfile"
	"github.com/kappa/kappa/source/filesource"
	"github.com/kappa/kappa/source/parquetsource"
)

func decode[Row any](content []byte) (rows []Row, _ error) {
	format := parquetsource.Format(func(r Row) filesource.Record[string, Row] { return filesource.Record[string, Row]{Value: r} })
	err := format.Decode(bytes.NewReader(content), func(r filesource.Record[string, Row], _ []byte, fault error) error {
		rows = append(rows, r.Value)
		return fault
	})
	return rows, err
}

func encode[Row any](t *testing.T, rows ...Row) []byte {
	var content bytes.Buffer
	format := parquetfile.Format(func(r sink.Record[string, Row]) (Row, bool) { return r.Value, true })
	records := make([]sink.Record[string, Row], len(rows))
	for i := range rows {
		records[i].Value = rows[i]
	}
	require.NoError(t, format.Encode(&content, records))
	return content.Bytes()
}

func TestWhatASinkHasWrittenComesBack(t *testing.T) {
	type Point struct{ X, Y float32 }
	type row struct {
		Point
		Big      uint64
		Optional string `parquet:"renamed,optional"`
		Pointer  *int16
		At       time.Time
		Day      int32          `parquet:",date"`
		Millis   int64          `parquet:",timestamp"`
		Clock    int64          `parquet:",time(microsecond)"`
		Cents    int64          `parquet:",decimal(2:18)"`
		Wide     [16]byte       `parquet:",decimal(2:38)"`
		ID       [16]byte       `parquet:",uuid"`
		Document map[string]int `parquet:",json"`
		Wait     time.Duration
		Bytes    []byte
		Repeated []int64
		List     []Point `parquet:",list"`
		Map      map[int32]string
	}
	minusOne := [16]byte(bytes.Repeat([]byte{255}, 16))
	want := []row{
		{
			Point{0.1, -2}, math.MaxUint64, "é", new(int16(-3)), time.Date(9999, 1, 2, 3, 4, 5, 6000, time.UTC), -5, 1234, 77, -1250, minusOne, [16]byte{1, 2},
			map[string]int{"a": 1}, time.Hour, []byte{0, 255}, []int64{1, 2}, []Point{{1, 2}, {3, 4}}, map[int32]string{7: "x"},
		},
		{At: time.Unix(0, 0).UTC(), Bytes: []byte{}, Repeated: []int64{}, List: []Point{}, Map: map[int32]string{}},
	}
	got, err := decode[row](encode(t, want...))
	require.NoError(t, err)
	assert.Equal(t, want, got)
}

func TestWhatAFieldCannotHoldIsAFault(t *testing.T) {
	content := encode(t, struct {
		OrderID int64 `parquet:"order_id"`
		Note    *string
		Price   float64
	}{300, nil, 1.5})
	_, err := decode[struct{ OrderID int16 }](content)
	require.NoError(t, err)
	_, err = decode[struct{ OrderID int8 }](content)
	require.ErrorContains(t, err, "column order_id")
	_, err = decode[struct{ OrderID time.Time }](content)
	require.ErrorContains(t, err, "timestamp(millisecond)")
	_, err = decode[struct{ Note string }](content)
	require.ErrorContains(t, err, "make the field a pointer")
	_, err = decode[struct{ Price int }](content)
	require.ErrorContains(t, err, "float64")
	_, err = decode[struct{ Cost float64 }](content)
	require.ErrorContains(t, err, `no column "Cost"`)
}

func TestOnlyAFileThatIsCutShortIsWaitedFor(t *testing.T) {
	type row struct{ N int64 }
	content := encode(t, row{1})
	for _, size := range []int{0, 3, 4, len(content) - 1} {
		_, err := decode[row](content[:size])
		require.ErrorIs(t, err, io.ErrUnexpectedEOF)
	}
	for _, other := range [][]byte{[]byte("n\n1\n"), slices.Concat(content[:4], content[len(content)-20:])} {
		_, err := decode[row](other)
		require.ErrorContains(t, err, "Parquet")
		require.NotErrorIs(t, err, io.ErrUnexpectedEOF)
	}
}
