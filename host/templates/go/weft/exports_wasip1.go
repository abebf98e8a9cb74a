// What Weft calls, in the canonical ABI.

package weft

import "unsafe"

//go:linkname procPin runtime.procPin
func procPin() int

//go:linkname procUnpin runtime.procUnpin
func procUnpin()

// The host calls this for room for a string or a list. Until it returns, the plugin may not call the host. The garbage
// collector would do so to read the clock, and it does not run while the goroutine is pinned.
//
//go:wasmexport cabi_realloc
func allocate(_, _, _, size uint32) unsafe.Pointer {
	procPin()
	pauseClock(true)
	block := make([]uint64, size/8+1)
	received = append(received, block)
	pauseClock(false)
	procUnpin()
	return unsafe.Pointer(&block[0])
}

const page = 1 << 16

// The WASI adapter takes a page for its stack and one for its state, before Go has a heap.
var (
	adapterMemory [3 * page]byte
	adapterUsed   uintptr
)

//go:wasmexport cabi_realloc_adapter
//go:nosplit
func allocateForAdapter(_, _, align, size uint32) unsafe.Pointer {
	adapterUsed += -(uintptr(unsafe.Pointer(&adapterMemory)) + adapterUsed) & uintptr(align-1)
	block := adapterMemory[adapterUsed:][:size]
	adapterUsed += uintptr(size)
	return unsafe.Pointer(&block[0])
}

// lent keeps what an export has returned from being collected.
var lent []unsafe.Pointer

func lend[T any](items []T) []uint32 {
	start := unsafe.Pointer(unsafe.SliceData(append(items, *new(T))))
	lent = append(lent, start)
	return []uint32{uint32(uintptr(start)), uint32(len(items))}
}

func tagged(tag uint32, text string) []uint32 {
	return append([]uint32{tag}, lend([]byte(valid(text)))...)
}

func returned(words []uint32, err error) uint32 {
	if err != nil {
		words = tagged(1, err.Error())
	}
	return lend(words)[0]
}

//go:wasmexport weft:plugin/interceptor@1.1.0#describe
func describe() uint32 {
	defer reportPanic()
	if registered == nil {
		contextAbort("it has not called weft.Register; call that from `init`, because `main` never runs")
	}
	name, version, summary, schema := registered.describe()
	var words []uint32
	for _, text := range []string{name, version, summary} {
		words = append(words, lend([]byte(valid(text)))...)
	}
	return returned(append(words, tagged(1, schema)...), nil)
}

//go:wasmexport weft:plugin/interceptor@1.1.0#configure
func configure(config, length uint32) uint32 {
	defer reportPanic()
	needs, err := registered.configure(string(viewOf[byte](config, length)))
	return returned(tagged(0, needs), err)
}

//go:wasmexport weft:plugin/interceptor@1.1.0#intercept
func intercept(config, length uint32) uint32 {
	defer reportPanic()
	return returned(make([]uint32, 3), registered.intercept(string(viewOf[byte](config, length))))
}

//go:wasmexport weft:plugin/readiness@1.1.0#assess
func assess(config, length, handles, count uint32) uint32 {
	defer reportPanic()
	objects := mapped(viewOf[uint32](handles, count), newSnapshot)
	verdicts, err := registered.assess(string(viewOf[byte](config, length)), objects)
	lowered := mapped(verdicts, func(verdict Verdict) [3]uint32 { return [3]uint32(tagged(verdict.tag, verdict.reason)) })
	return returned(append([]uint32{0}, lend(lowered)...), err)
}

//go:wasmexport weft:plugin/review@1.1.0#review
func review(config, length uint32) uint32 {
	defer reportPanic()
	return returned(make([]uint32, 3), registered.review(string(viewOf[byte](config, length))))
}
