package tests

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"

	"github.com/deltafs/deltafs/internal/testkit"
)

// callKind is something that a client does to a table through a mount.
type callKind int

const (
	callWrite     callKind = iota // a drop under its final name
	callRename                    // a drop under a temporary name
	callOnce                      // a drop in once/, of a file that others may have loaded
	callOverwrite                 // a rename in overwrite/
	callRefused                   // a drop of bad rows
	callReadView                  // latest.csv
	callReadNow                   // at/now.csv
	callList                      // latest/, which has a file for each drop
)

// callMix weights the kinds.
var callMix = []callKind{
	callWrite, callWrite, callWrite, callRename, callRename, callOnce, callOverwrite, callRefused,
	callReadView, callReadView, callReadView, callReadNow, callReadNow, callList, callList,
}

// onceFiles is how many different files go to once/. They have the lowest ids.
const onceFiles = 4

type tableCall struct {
	kind callKind
	id   int
}

// listState is a table as the sorted ids of its files. Their order in the table
// is left out, since it would make the search exponential.
type listState struct {
	ids  []int
	once [onceFiles]bool
}

func withID(ids []int, id int) []int {
	i, _ := slices.BinarySearch(ids, id)
	return slices.Insert(slices.Clone(ids), i, id)
}

var listModel = porcupine.Model{
	Init: func() any { return listState{} },
	Step: func(state, input, output any) (bool, any) {
		s, call := state.(listState), input.(tableCall)
		switch call.kind {
		case callWrite, callRename:
			s.ids = withID(s.ids, call.id)
		case callOnce:
			if !s.once[call.id] {
				s.ids, s.once[call.id] = withID(s.ids, call.id), true
			}
		case callOverwrite:
			s.ids = []int{call.id}
		case callRefused:
		case callReadView, callReadNow:
			return slices.Equal(slices.Sorted(slices.Values(output.([]int))), s.ids), s
		case callList:
			return output == max(len(s.ids), 1), s // an empty snapshot has a file too
		}
		return true, s
	},
	Equal: func(a, b any) bool {
		return a.(listState).once == b.(listState).once && slices.Equal(a.(listState).ids, b.(listState).ids)
	},
}

// do makes the call on a table's directory in a mount.
func (c tableCall) do(table string, client int) (output any, err error) {
	name := fmt.Sprintf("%d.csv", c.id)
	switch c.kind {
	case callWrite:
		err = writeNumbered(table+"/incoming/"+name, c.id, 0)
	case callRename:
		err = renameNumbered(table+"/incoming/"+name, c.id)
	case callOnce:
		dir := fmt.Sprintf("%s/incoming/once/%d", table, client) // two writers cannot have one path open
		if err = os.MkdirAll(dir, 0o755); err == nil {
			err = writeNumbered(dir+"/"+name, c.id, 0)
		}
	case callOverwrite:
		err = renameNumbered(table+"/incoming/overwrite/all", c.id)
	case callRefused:
		if err := os.WriteFile(table+"/incoming/"+name, []byte(badRows), 0o644); !errors.Is(err, syscall.EBADMSG) {
			return nil, errors.Join(errors.New("bad rows were not refused"), err)
		}
	case callReadView:
		return readNumbered(table + "/latest.csv")
	case callReadNow:
		return readNumbered(table + "/at/now.csv")
	case callList:
		entries, err := os.ReadDir(table + "/latest")
		return len(entries), err
	}
	return nil, err
}

// callHistory records calls with their times.
type callHistory struct {
	t     *testing.T
	start time.Time
	mu    sync.Mutex
	calls []porcupine.Operation
}

func (h *callHistory) record(table string, client int, call tableCall) {
	began := time.Since(h.start)
	output, err := call.do(table, client)
	ended := time.Since(h.start)
	if err != nil {
		h.t.Errorf("call %+v: %v", call, err)
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.calls = append(h.calls, porcupine.Operation{ClientId: client, Input: call, Output: output, Call: int64(began), Return: int64(ended)})
}

func (h *callHistory) check() porcupine.CheckResult {
	return porcupine.CheckOperationsTimeout(listModel, h.calls, patience)
}

func (h *callHistory) String() string {
	var b strings.Builder
	for _, op := range h.calls {
		fmt.Fprintf(&b, "client %d, %d to %d µs: %+v gave %v\n", op.ClientId, op.Call/1000, op.Return/1000, op.Input, op.Output)
	}
	return b.String()
}

// newMounts mounts one source several times. Each table starts as a copy of empty/.
func newMounts(t *testing.T, count int, flags ...string) (e *env, mountpoints []string) {
	e = newEnv(t)
	e.sh(`deltafs create --schema 'id long, name string' empty`)
	for i := range count {
		mountpoints = append(mountpoints, fmt.Sprint(e.mnt, i))
		must(t, os.Mkdir(mountpoints[i], 0o755))
		e.mountAt(e.src, mountpoints[i], flags...)
	}
	return e, mountpoints
}

func TestDropsAndReadsAreLinearizable(t *testing.T) {
	t.Run("one mount", func(t *testing.T) { checkHistories(t, 1) })
	t.Run("two mounts that always refresh", func(t *testing.T) { checkHistories(t, 2, "--refresh", "0") })
}

func checkHistories(t *testing.T, mounts int, flags ...string) {
	const clients, callsEach = 5, 20
	histories := testkit.Scale(3, 100)
	e, mountpoints := newMounts(t, mounts, flags...)
	for seed := range histories {
		table := fmt.Sprint("/t", seed)
		must(t, os.CopyFS(e.src+table, os.DirFS(e.dir+"/empty")))
		h := &callHistory{t: t, start: time.Now()}
		var running sync.WaitGroup
		for client := range clients {
			running.Go(func() {
				random := rand.New(rand.NewPCG(uint64(seed), uint64(client)))
				for i := range callsEach {
					call := tableCall{callMix[random.IntN(len(callMix))], onceFiles + client*callsEach + i}
					if call.kind == callOnce {
						call.id = random.IntN(onceFiles)
					}
					h.record(mountpoints[client%mounts]+table, client, call)
				}
			})
		}
		running.Wait()
		h.record(mountpoints[0]+table, 0, tableCall{kind: callReadView})
		if result := h.check(); result != porcupine.Ok || t.Failed() {
			t.Fatalf("the history of seed %d is %s:\n%v", seed, result, h)
		}
	}
	t.Logf("figure: %s: %d histories (seeds from 0) of %d clients, %d calls", t.Name(), histories, clients, histories*(clients*callsEach+1))
}

// A mount may miss another's commit for as long as --refresh says.
func TestStaleReadIsNotLinearizable(t *testing.T) {
	e, mountpoints := newMounts(t, 2, "--refresh", "1h")
	e.sh(`cp -r empty src/t`)
	h := &callHistory{t: t, start: time.Now()}
	h.record(mountpoints[0]+"/t", 0, tableCall{kind: callReadView})
	h.record(mountpoints[1]+"/t", 1, tableCall{callWrite, onceFiles})
	h.record(mountpoints[0]+"/t", 0, tableCall{kind: callReadView})
	if result := h.check(); result != porcupine.Illegal {
		t.Fatalf("the history is %s:\n%v", result, h)
	}
}
