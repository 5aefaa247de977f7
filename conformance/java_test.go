package conformance

import (
	"bufio"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var withJava = flag.Bool("java", false, "run Java Kafka Streams, which needs a JDK and Maven")

// javaCommand compiles the named class and returns the command that runs it.
func javaCommand(t *testing.T, class string, args ...string) *exec.Cmd {
	t.Helper()
	return javaCommandWith(t, "../scripts/kafka", "java", class, args...)
}

// javaCommandWith is javaCommand for a class in dir, whose jars a script provides.
func javaCommandWith(t *testing.T, script, dir, class string, args ...string) *exec.Cmd {
	t.Helper()
	if !*withJava {
		t.Skip("needs -java")
	}
	locate := exec.CommandContext(t.Context(), script, "classpath")
	locate.Stderr = t.Output()
	found, err := locate.Output()
	require.NoError(t, err)
	jars, classes := strings.TrimSpace(string(found)), t.TempDir()
	out, err := exec.CommandContext(t.Context(), "javac", "-J-XX:TieredStopAtLevel=1", "-proc:none", "-d", classes,
		"-cp", jars, "-sourcepath", dir, filepath.Join(dir, class+".java")).CombinedOutput()
	require.NoError(t, err, "%s", out)
	cmd := exec.CommandContext(t.Context(), "java", append([]string{
		"-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-Dorg.slf4j.simpleLogger.defaultLogLevel=error",
		"--add-opens=java.base/java.lang=ALL-UNNAMED", "--add-opens=java.base/java.util=ALL-UNNAMED",
		"-cp", classes + string(os.PathListSeparator) + jars, class,
	}, args...)...)
	cmd.Stderr = os.Stderr
	return cmd
}

// java is a running Scenarios.java.
type java struct {
	in  io.Writer
	out *bufio.Reader
}

// withScenarios runs Scenarios.java for as long as use does.
func withScenarios(t *testing.T, use func(java)) {
	t.Helper()
	cmd := javaCommand(t, "Scenarios", t.TempDir())
	in, err := cmd.StdinPipe()
	require.NoError(t, err)
	out, err := cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	defer func() {
		assert.NoError(t, in.Close())
		assert.NoError(t, cmd.Wait())
	}()
	use(java{in, bufio.NewReader(out)})
}

func (j java) answer(t *testing.T, s scenario) string {
	t.Helper()
	_, err := fmt.Fprintln(j.in, s)
	require.NoError(t, err, s)
	line, err := j.out.ReadString('\n')
	require.NoError(t, err, s)
	return strings.TrimSpace(line)
}
