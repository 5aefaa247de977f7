package main

import (
	"encoding/binary"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	"github.com/parquet-go/parquet-go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kappa/kappa/internal/testing/kafkatest"
)

// produced loads a file, and returns its records as key, time and value.
func (s shell) produced(content string, args ...string) (records []string) {
	topic := kafkatest.Name(s.t, "file")
	s.piping(content).ok(append([]string{"produce", topic, "-", "--partitions", "1"}, args...)...)
	for _, r := range kafkatest.ReadCommitted(s.t, s.brokers, topic) {
		records = append(records, fmt.Sprintf("%s %s %s", r.Key, r.Timestamp.UTC().Format(time.TimeOnly), r.Value))
	}
	return records
}

func TestCSVAsItIsSaved(t *testing.T) {
	s := newShell(t)
	const clean = "zip,at,price,paid,note\n01234,2025-03-01T09:00:00Z,1.50,true,\"a, \"\"é\"\"\"\n75001,2025-03-01T09:00:01Z,,FALSE,\n"
	want := []string{
		`01234 09:00:00 {"zip":"01234","at":"2025-03-01T09:00:00Z","price":1.50,"paid":true,"note":"a, \"é\""}`,
		`75001 09:00:01 {"zip":"75001","at":"2025-03-01T09:00:01Z","price":null,"paid":false,"note":null}`,
	}
	with := func(delimiter string) string {
		return strings.ReplaceAll(strings.ReplaceAll(clean, ",", delimiter), "a"+delimiter+" ", "a, ")
	}
	wide := []byte{0xff, 0xfe}
	for _, unit := range utf16.Encode([]rune(with("\t"))) {
		wide = binary.LittleEndian.AppendUint16(wide, unit)
	}
	for name, c := range map[string]struct{ content, flags string }{
		"clean":         {clean, ""},
		"Excel":         {"\ufeff" + strings.ReplaceAll(clean, "\n", ",\r\n") + ",,,,,\r\n\r\n", ""},
		"Unicode text":  {string(wide), ""},
		"spaces":        {strings.ReplaceAll(with(";"), ";", "; "), ""},
		"hint":          {"sep=|\n" + with("|"), ""},
		"decimal comma": {strings.Replace(with(";"), "1.50", "1,50", 1), "--decimal-comma"},
		"pandas and R":  {"," + strings.Replace(strings.Replace(strings.Replace(clean, "\n01", "\n0,01", 1), "\n75", "\n1,75", 1), "Z,,", "Z,NA,", 1), "--null NA"},
	} {
		assert.Equal(t, want, s.produced(c.content, strings.Fields("--format csv --key zip --time at "+c.flags)...), name)
	}
	assert.Equal(t, []string{` 08:00:00 {"id":"7","at":"2025-03-01 09:00"}`},
		s.produced("id,at\n7,2025-03-01 09:00\n", "--format", "csv", "--time", "at", "--zone", "Europe/Paris", "--text", "id"))
}

func TestCSVThatIsUnclearIsRefusedWithItsCause(t *testing.T) {
	s := newShell(t)
	for content, want := range map[string]string{
		"a;b\n1;2\n1;2,5\n":           `"2,5" in line 3`,
		"a,b\n1,2\n1,NA\n":            "--null",
		"Sales\n\na,b\n1,2\n":         "no title",
		"a\n1\n#DIV/0!\n2\n":          "mostly numbers",
		"a,b\n1\n":                    "line 2 has 1 cells",
		"a,a\n1,2\n":                  "each column once",
		"1,2\n3,4\n":                  "must be a header",
		"a,b\n1,caf\xe9\n":            "CSV UTF-8",
		"a,b\n1,\"open\n2,3\n":        "line 2",
		"a,b\r1,2\r":                  "carriage return",
		"a,at\n1,2025-03-01 09:00\n":  "--zone",
		"a,at\n1,01/02/2025 09:00Z\n": "RFC 3339",
	} {
		stderr := s.piping(content).fails(exitBadInput, "produce", kafkatest.Name(t, "bad"), "-", "--format", "csv", "--time", "at")
		assert.Contains(t, stderr, want)
		assert.Contains(t, stderr, "Nothing was written")
	}
	assert.Contains(t, s.piping("at\n2025-10-26 02:30\n").fails(exitBadInput, "produce", "t", "-", "--format", "csv", "--time", "at", "--zone", "Europe/Paris"), "clocks change")
	assert.Contains(t, s.fails(exitUsage, "produce", "t", "sales.csv", "--follow"), "JSON Lines")
}

func TestParquetIsLoadedAsJSON(t *testing.T) {
	type row struct {
		ID    int64     `parquet:"id"`
		At    time.Time `parquet:"at"`
		Price int64     `parquet:"price,decimal(2:10)"`
		Score float64   `parquet:"score"`
	}
	s, at := newShell(t), time.Date(2025, time.March, 1, 9, 0, 0, 0, time.UTC)
	file := func(rows ...row) string {
		var content strings.Builder
		require.NoError(t, parquet.Write(&content, rows))
		return content.String()
	}
	assert.Equal(t, []string{`7 09:00:00 {"id":7,"at":"2025-03-01T09:00:00Z","price":12.50,"score":0.5}`},
		s.produced(file(row{7, at, 1250, 0.5}), "--format", "parquet", "--key", "id", "--time", "at"))
	path := filepath.Join(t.TempDir(), "rows.PARQUET")
	require.NoError(t, os.WriteFile(path, []byte(file(row{At: at}, row{At: at, Score: math.NaN()})), 0o600))
	assert.Contains(t, s.fails(exitBadInput, "produce", kafkatest.Name(t, "bad"), path), "row 2: column score")
}
