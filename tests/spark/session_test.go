//go:build spark

package spark

import (
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/deltafs/deltafs/internal/testkit"
)

// patience bounds every wait, so that a hang is a failure.
const patience = 10 * time.Minute

// stopDriver ends the driver, if a test has started it.
var stopDriver = func() {}

// startDriver starts one Spark for all tests, and returns the socket of driver.py.
var startDriver = sync.OnceValues(func() (string, error) {
	socket := filepath.Join(filepath.Dir(binary), "spark.sock")
	log, err := os.Create(socket + ".log")
	if err != nil {
		return "", err
	}
	defer log.Close()
	driver := filepath.Join(testkit.Root(), "tests", "spark", "driver.py")
	cmd := exec.Command("sh", "-c", "exec "+os.Getenv("DELTAFS_TEST_SPARK")+` "$@"`, "sh", driver, socket)
	cmd.Dir, cmd.Stdout, cmd.Stderr = filepath.Dir(socket), log, log
	// Java takes the encoding of file names from the locale.
	cmd.Env = append(os.Environ(), "LC_ALL=C.UTF-8", "TZ=UTC", "SPARK_LOCAL_IP=127.0.0.1", "AWS_EC2_METADATA_DISABLED=true")
	if err := cmd.Start(); err != nil {
		return "", err
	}
	ended := make(chan struct{})
	go func() { _ = cmd.Wait(); close(ended) }()
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); {
		select {
		case <-ended:
			output, _ := os.ReadFile(log.Name())
			return "", fmt.Errorf("DELTAFS_TEST_SPARK ended with %v:\n%s", cmd.ProcessState, output)
		case <-time.After(100 * time.Millisecond):
			if owner, err := net.Dial("unix", socket); err == nil {
				stopDriver = func() { _ = owner.Close(); <-ended }
				return socket, nil
			}
		}
	}
	_ = cmd.Process.Signal(os.Interrupt)
	return "", errors.New("gave up waiting for Spark to start")
})

// session is a Spark session, in UTC and with Spark's defaults. A SET lasts as long as it does.
type session struct {
	t       *testing.T
	conn    net.Conn
	answers *json.Decoder
}

func newSession(t *testing.T) *session {
	t.Helper()
	if os.Getenv("DELTAFS_TEST_SPARK") == "" {
		testkit.Skip(t, "needs DELTAFS_TEST_SPARK, a spark-submit command that has Delta")
	}
	socket, err := startDriver()
	testkit.Must(t, err)
	conn, err := net.Dial("unix", socket)
	testkit.Must(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	return &session{t, conn, json.NewDecoder(conn)}
}

// answer is what Spark makes of a statement.
type answer struct {
	Types []string    // such as "decimal(3,1)"
	Rows  [][]*string // each value cast to a string, or nil for null
	Error string      // empty on success
}

// try runs a statement that Spark may refuse.
func (s *session) try(statement string) (a answer) {
	s.t.Helper()
	testkit.Must(s.t, s.conn.SetDeadline(time.Now().Add(patience)))
	testkit.Must(s.t, json.NewEncoder(s.conn).Encode(statement))
	testkit.Must(s.t, s.answers.Decode(&a))
	return a
}

// sql runs a statement that must succeed, and returns its rows.
func (s *session) sql(statement string) [][]*string {
	s.t.Helper()
	a := s.try(statement)
	if a.Error != "" {
		s.t.Fatalf("Spark: %s\n%s", statement, a.Error)
	}
	return a.Rows
}

// quoteName spells a name for SQL.
func quoteName(name string) string { return "`" + strings.ReplaceAll(name, "`", "``") + "`" }

// tableName names the table in a directory for SQL.
func tableName(dir string) string { return "delta." + quoteName(dir) }
