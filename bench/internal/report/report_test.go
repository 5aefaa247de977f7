package report

import (
	"encoding/xml"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func count(targets map[Metric]float64) Row {
	return Row{
		Name: "count", Title: "Count & more", Targets: targets,
		Ours: []Run{{PerCPU: 9000, Memory: 10}, {PerCPU: 4000, Memory: 10}, {PerCPU: 6000, Memory: 10}},
		Peers: []Peer{
			{"Flink slowed", []Run{{PerCPU: 500}}},
			{"Flink", []Run{{PerCPU: 1000, Memory: 40}, {PerCPU: 1000, Memory: 40}, {PerCPU: 2000, Memory: 40}}},
		},
	}
}

func TestTargetsAreJudgedByTheMedianOfEachRoundsRatio(t *testing.T) {
	require.NoError(t, Judge([]Row{count(map[Metric]float64{PerCPU: 4, Memory: 4})}))
	require.EqualError(t, Judge([]Row{count(map[Metric]float64{PerCPU: 5, Memory: 4.5})}),
		"missed: count, against Flink: records per CPU-second: the ratio is 4.00, and the target 5\n"+
			"missed: count, against Flink: peak memory, MB: the ratio is 4.00, and the target 4.5")
}

func TestATargetThatWasNotMeasuredIsMissedUnlessKappaRanAlone(t *testing.T) {
	row := count(map[Metric]float64{BrokerCPU: 1})
	require.ErrorContains(t, Judge([]Row{row}), "broker CPU")
	row.Peers = nil
	require.NoError(t, Judge([]Row{row}))
}

func TestTablesAndChartShowAMiss(t *testing.T) {
	rows := []Row{count(map[Metric]float64{PerCPU: 5})}
	assert.Contains(t, Tables(rows), "| Count & more | 6,000 (4,000-9,000) | 500 slowed; 1,000 (1,000-2,000) | 4.00 (3.00-9.00) | 5, **missed** |")
	var chart struct {
		Texts []string `xml:"text"`
	}
	require.NoError(t, xml.Unmarshal([]byte(Chart(rows)), &chart))
	assert.Subset(t, chart.Texts, []string{"Count & more", "4.0×", "target missed"})
}

func TestARowThatIsRunAgainReplacesTheSavedOne(t *testing.T) {
	file := filepath.Join(t.TempDir(), "results.json")
	require.NoError(t, Save(file, []Row{{Name: "count"}, {Name: "copy"}}))
	rows, err := Load(file)
	require.NoError(t, err)
	assert.Equal(t, []Row{count(nil), {Name: "copy"}}, Put(rows, count(nil)))

	require.NoError(t, os.WriteFile(file, []byte(`{"name": "something else"}`), 0o600))
	_, err = Load(file)
	require.ErrorContains(t, err, "name another file")
}

func TestNexmarkIsJudgedByItsGeometricMeanAndAnyRowByItsMemory(t *testing.T) {
	query := func(ratio, memory float64) Row {
		return Row{Name: "q", Nexmark: true, Ours: []Run{{PerCPU: ratio, Memory: memory}}, Peers: []Peer{{"Flink", []Run{{PerCPU: 1}}}}}
	}
	require.NoError(t, Judge([]Row{query(2, 536), query(5, 1)}))
	require.EqualError(t, Judge([]Row{query(1, 538), query(8, 1)}),
		"missed: q: kappa has held over 537 MB\nmissed: Nexmark: the geometric mean is 2.83, and the target 3")
}
