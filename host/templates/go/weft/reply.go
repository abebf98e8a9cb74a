package weft

import (
	"runtime"
	"slices"
	"strings"
	"unsafe"
	"weak"
)

const (
	severityInfo = iota
	severityWarning
	severityError
)

// reply is where the host writes a result, in the component model's canonical ABI. A string or a list is two words: an
// address and a length. A result, an option or a variant is a word for its tag, and then its payload.
//
// The strings and lists that it points to last until the next call.
type reply [11]uint32

// received keeps what the host has allocated from being collected.
var received [][]uint64

func call(function func(out *reply)) *reply {
	out := new(reply)
	received = nil
	pauseClock(true)
	function(out)
	pauseClock(false)
	return out
}

// valid is for each string that goes to the host, which stops a plugin that gives it anything but UTF-8.
func valid(text string) string { return strings.ToValidUTF8(text, "\uFFFD") }

func viewOf[T any](address, length uint32) []T {
	if length == 0 {
		return nil
	}
	return unsafe.Slice((*T)(unsafe.Add(nil, address)), length)
}

func (r *reply) text(at int) string { return string(viewOf[byte](r[at], r[at+1])) }

func (r *reply) words(at int) []uint32 { return slices.Clone(viewOf[uint32](r[at], r[at+1])) }

func (r *reply) texts(at int) []string {
	read := func(text [2]uint32) string { return string(viewOf[byte](text[0], text[1])) }
	return mapped(viewOf[[2]uint32](r[at], r[at+1]), read)
}

func (r *reply) identity() Identity {
	return Identity{Group: r.text(0), Version: r.text(2), Kind: r.text(4), Namespace: r.text(7), Name: r.text(9)}
}

// An optional bool is two bytes of one word.
func (r *reply) optionalBool(at int) (value, known bool) { return r[at]>>8 == 1, r[at] != 0 }

func (r *reply) snapshot(at int) *Snapshot {
	if r[at] == 0 {
		return nil
	}
	return newSnapshot(r[at+1])
}

func (r *reply) err() error {
	switch {
	case r[0] == 0:
		return nil
	case r[1] == 2:
		return ErrOffline
	}
	return &hostError{map[uint32]error{0: ErrDenied, 1: ErrInvalid, 3: ErrForbidden}[r[1]], r.text(2)}
}

func (r *reply) optionalText() (string, error) {
	if err := r.err(); err != nil {
		return "", err
	}
	return r.text(2), nil
}

func (r *reply) optionalSnapshot() (*Snapshot, error) {
	if err := r.err(); err != nil {
		return nil, err
	}
	return r.snapshot(1), nil
}

func (r *reply) answer() (value, known bool, err error) {
	if err := r.err(); err != nil {
		return false, false, err
	}
	value, known = r.optionalBool(1)
	return value, known, nil
}

// The host limits how many handles a plugin holds, so those of unreachable snapshots are dropped now and then.
const snapshotsPerSweep = 20_000

var (
	snapshots  = map[uint32]weak.Pointer[Snapshot]{}
	sinceSweep int
)

func newSnapshot(handle uint32) *Snapshot {
	if sinceSweep++; sinceSweep == snapshotsPerSweep {
		runtime.GC()
		for old, snapshot := range snapshots {
			if snapshot.Value() == nil {
				snapshotDrop(old)
				delete(snapshots, old)
			}
		}
		sinceSweep = 0
	}
	snapshot := &Snapshot{readable{handle: handle}}
	snapshots[handle] = weak.Make(snapshot)
	return snapshot
}
