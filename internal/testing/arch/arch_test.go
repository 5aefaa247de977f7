package arch_test

import (
	"maps"
	"os"
	"os/exec"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const module = "github.com/kappa/kappa"

// rooms lists every package of the library and the command, from the bottom up. A package may import those of its own
// room and of the rooms before it. docs/architecture.md draws the same. The root package is ".".
var rooms = []struct{ name, dir, packages string }{
	{"base", "internal/base", "columns eventtime gather hidden retry schemaid shape span spare usercode wake"},
	{"values", "", "bucket bucket/hdfsbucket bucket/s3bucket partitioner processor serde serde/avroserde serde/debezium serde/internal/connect serde/internal/schemas serde/protoserde serde/registry window"},
	{"kafka", "internal/kafka", ". batch group outbox txn wire"},
	{"state", "internal/state", ". backend changelog global local packed rowmap snapshot statedir"},
	{"graph", "internal/graph", "envelope flow intake manifest plan rowkey storespec"},
	{"operator", "internal/operator", ". aggregate custom exact join match numeric process stateless table topicio windowing"},
	{"task", "internal/task", ". progress request rescale rows sim succession"},
	{"runtime", "internal/runtime", "assign consume control instance produce reset roster standby startup survey topics tracing worker"},
	{"query", "internal/query", "entries route"},
	{"tool", "internal/tool", "csvrows jsonl keysort parquetrows scratch sinkformat"},
	{"front", "", ". admin changelog cmd/kappa cmd/kappa/internal/show health inspect kappatest kappatest/broker kstream ktable metrics pattern query " +
		"sink sink/deltasink sink/filesink sink/filesink/parquetfile sink/internal/jsoncheck sink/internal/parquetrow sink/pgsink sink/redissink " +
		"source source/filesource source/kafkasource source/parquetsource stat store store/badgerstore topology txn"},
	{"testing", "internal/testing", "appsim appsim/job apptest arch backendtest buckettest codectest faulty hotpath kafkatest listing patterntest proctest registrytest shoppb sinktest sourcetest tasktest topotest"},
}

// brokerless is the packages that must link no Kafka client, broker or database,
// and no test framework.
var brokerless = []string{"kstream", "ktable", "pattern", "stat", "topology", "store", "processor", "window", "serde", "partitioner", "kappatest", "internal/task"}

// dependencies returns all that each of the module's packages links, tests apart.
func dependencies(t *testing.T) map[string][]string {
	t.Helper()
	out, err := exec.CommandContext(t.Context(), "go", "list", "-e", "-f", `{{.ImportPath}} {{join .Deps " "}}`, module+"/...").Output()
	require.NoError(t, err)
	deps := map[string][]string{}
	for line := range strings.Lines(strings.NewReplacer(module+"/", "", module, ".").Replace(string(out))) {
		fields := strings.Fields(line)
		deps[fields[0]] = fields[1:]
	}
	return deps
}

func TestImportsNeverClimb(t *testing.T) {
	deps, level := dependencies(t), map[string]int{}
	for i, room := range rooms {
		for pkg := range strings.FieldsSeq(room.packages) {
			level[path.Join(room.dir, pkg)] = i
		}
	}
	maps.DeleteFunc(deps, func(pkg string, _ []string) bool { return pkg == "docs" || strings.HasPrefix(pkg, "examples/") })
	require.ElementsMatch(t, slices.Collect(maps.Keys(level)), slices.Collect(maps.Keys(deps)), "each package must be listed in its room")
	for pkg, linked := range deps {
		for _, dep := range linked {
			assert.LessOrEqual(t, level[dep], level[pkg], "%s depends on %s", pkg, dep)
		}
	}
}

func TestTheManualDrawsTheRoomsInTheirOrder(t *testing.T) {
	page, err := os.ReadFile("../../../docs/architecture.md")
	require.NoError(t, err)
	picture := strings.Split(string(page), "```")[1]
	var drawn, listed []string
	for _, row := range regexp.MustCompile(`(?m)^│ (\w+) `).FindAllStringSubmatch(picture, -1) {
		drawn = append(drawn, row[1])
	}
	for _, room := range slices.Backward(rooms) {
		listed = append(listed, room.name)
	}
	assert.Equal(t, listed, drawn)
}

func TestTheCoreLinksNoBrokerOrDatabase(t *testing.T) {
	deps := dependencies(t)
	for _, pkg := range brokerless {
		require.Contains(t, deps, pkg)
		for _, dep := range deps[pkg] {
			assert.NotRegexp(t, `sarama|badger|kfake|franz-go|^internal/kafka$|^testing$`, dep, "linked by %s", pkg)
		}
	}
}

// Each heavy dependency is linked by the public packages that are listed with it, and by no other.
func TestHeavyDependenciesStayInTheirOwnPackages(t *testing.T) {
	deps := dependencies(t)
	for heavy, owners := range map[string]string{
		`jackc|^database/sql$`:    "sink/pgsink",
		`go-redis`:                "sink/redissink",
		`parquet-go`:              "sink/deltasink sink/filesink/parquetfile source/parquetsource",
		`minio-go`:                "bucket/s3bucket",
		`prometheus`:              "metrics",
		`sketches-go|hyperloglog`: "stat",
		`twmb/avro`:               "serde/avroserde",
		`franz-go/pkg/sr`:         "serde/avroserde serde/protoserde serde/registry",
		`franz-go/pkg/(kfake|kgo|kadm)|^testing$`: "kappatest/broker",
		`cobra`: "",
	} {
		var linkers []string
		for pkg, linked := range deps {
			if !private.MatchString(pkg) && slices.ContainsFunc(linked, regexp.MustCompile(heavy).MatchString) {
				linkers = append(linkers, pkg)
			}
		}
		assert.ElementsMatch(t, strings.Fields(owners), linkers, heavy)
	}
}

// private matches the packages that no user's program imports.
var private = regexp.MustCompile(`^(.*internal|cmd|examples|integration|bench|conformance|docs)\b`)
