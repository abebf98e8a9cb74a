package weft

import (
	"encoding/json"
	"fmt"
	"strings"
)

// Identity is what names an object. The core group is "", and so is the namespace of an object that has none.
type Identity struct {
	Group, Version, Kind, Namespace, Name string
}

func (i Identity) String() string { return i.Kind + "/" + i.Name }

var escaper = strings.NewReplacer("~", "~0", "/", "~1")

// Pointer makes a JSON pointer, with each key escaped.
func Pointer(keys ...string) string {
	return strings.Join(mapped(keys, func(key string) string { return "/" + escaper.Replace(key) }), "")
}

// Reader is an Object or a Snapshot.
type Reader interface {
	Decode(at string, into any) (found bool, err error)
}

// Get returns the value at a pointer, or the zero value if it is absent or null. A number that is read as `any` is a
// json.Number, and so keeps every digit.
func Get[T any](object Reader, at string) (T, error) {
	var value T
	_, err := object.Decode(at, &value)
	return value, err
}

// readable has the methods that an Object and a Snapshot share.
type readable struct {
	handle   uint32
	isObject bool
}

// Identity returns what names the object now.
func (r *readable) Identity() Identity {
	return call(func(out *reply) {
		if r.isObject {
			objectIdentity(r.handle, out)
		} else {
			snapshotIdentity(r.handle, out)
		}
	}).identity()
}

// Decode reads the value at a pointer as json.Unmarshal does. A null counts as not found.
func (r *readable) Decode(at string, into any) (found bool, err error) {
	text, err := call(func(out *reply) {
		if r.isObject {
			objectGet(r.handle, valid(at), out)
		} else {
			snapshotGet(r.handle, valid(at), out)
		}
	}).optionalText()
	if text == "" || text == "null" {
		return false, err
	}
	if err := decode(text, into); err != nil {
		return false, &hostError{ErrInvalid, fmt.Sprintf("%s: %s", at, err)}
	}
	return true, nil
}

// Label returns the value of a label.
func (r *readable) Label(key string) (value string, found bool, err error) {
	found, err = r.Decode(Pointer("metadata", "labels", key), &value)
	return value, found, err
}

// Annotation returns the value of an annotation.
func (r *readable) Annotation(key string) (value string, found bool, err error) {
	found, err = r.Decode(Pointer("metadata", "annotations", key), &value)
	return value, found, err
}

// Snapshot is an object that can only be read.
type Snapshot struct{ readable }

// Object is an object on its way to the cluster. It stays in the host, and is edited by pointer.
type Object struct{ readable }

func newObject(handle uint32) *Object { return &Object{readable{handle, true}} }

// Add puts an object at the end of the set.
func Add(value any) (*Object, error) {
	text, err := encode(value)
	if err != nil {
		return nil, err
	}
	added := call(func(out *reply) { manifestsAdd(text, out) })
	if err := added.err(); err != nil {
		return nil, err
	}
	return newObject(added[1]), nil
}

// Namespaced says whether objects of this kind live in a namespace.
func (o *Object) Namespaced() (namespaced, known bool) {
	return call(func(out *reply) { objectNamespaced(o.handle, out) }).optionalBool(0)
}

// PodSpecs returns pointers to its pod specs, whatever its kind.
func (o *Object) PodSpecs() []string {
	return call(func(out *reply) { objectPodSpecs(o.handle, out) }).texts(0)
}

// Containers returns a pointer to each container of each pod spec, init and ephemeral ones included.
func (o *Object) Containers() ([]string, error) {
	var pointers []string
	for _, spec := range o.PodSpecs() {
		for _, field := range []string{"initContainers", "containers", "ephemeralContainers"} {
			items, err := Get[[]json.RawMessage](o, spec+"/"+field)
			if err != nil {
				return nil, err
			}
			for index := range items {
				pointers = append(pointers, fmt.Sprintf("%s/%s/%d", spec, field, index))
			}
		}
	}
	return pointers, nil
}

// Set sets a value, creating its parents. In a list, an index replaces and "-" appends.
func (o *Object) Set(at string, value any) error { return o.edit(objectSet, at, value) }

// Insert inserts into a list, before the index that ends the pointer.
func (o *Object) Insert(at string, value any) error { return o.edit(objectInsert, at, value) }

// Merge merges a patch into the value at a pointer as `kubectl patch` does, matching list items by their keys.
func (o *Object) Merge(at string, patch any) error { return o.edit(objectMerge, at, patch) }

func (o *Object) edit(function func(uint32, string, string, *reply), at string, value any) error {
	text, err := encode(value)
	if err != nil {
		return err
	}
	return call(func(out *reply) { function(o.handle, valid(at), text, out) }).err()
}

// Remove removes a key or a list item. Removing what is absent succeeds.
func (o *Object) Remove(at string) error {
	return call(func(out *reply) { objectRemove(o.handle, valid(at), out) }).err()
}

// SetLabel sets a label.
func (o *Object) SetLabel(key, value string) error {
	return o.Set(Pointer("metadata", "labels", key), value)
}

// SetAnnotation sets an annotation.
func (o *Object) SetAnnotation(key, value string) error {
	return o.Set(Pointer("metadata", "annotations", key), value)
}

// Live returns the same object in the cluster. It is nil if that does not exist yet, or the run is offline.
func (o *Object) Live() (*Snapshot, error) {
	if !Online() {
		return nil, nil
	}
	return call(func(out *reply) { objectLive(o.handle, out) }).optionalSnapshot()
}

// Keep leaves the fields at or under a pointer as they are live. The step needs `live: true`.
func (o *Object) Keep(at string) error { return o.keep(at, 0, "") }

// KeepPlaceholders is like Keep, but only for the empty values that another manager has filled.
func (o *Object) KeepPlaceholders(at string) error { return o.keep(at, 1, "") }

// KeepManagedBy is like Keep, but only for the fields that this field manager holds.
func (o *Object) KeepManagedBy(at, manager string) error { return o.keep(at, 2, manager) }

func (o *Object) keep(at string, rule uint32, manager string) error {
	return call(func(out *reply) { objectKeep(o.handle, valid(at), rule, valid(manager), out) }).err()
}

// ReportInfo reports a note about the field at a pointer. An empty pointer is the whole object.
func (o *Object) ReportInfo(at, message string) { o.report(severityInfo, at, message) }

// ReportWarning reports a warning.
func (o *Object) ReportWarning(at, message string) { o.report(severityWarning, at, message) }

// ReportError reports an error. The run stops once this step has returned.
func (o *Object) ReportError(at, message string) { o.report(severityError, at, message) }

func (o *Object) report(severity uint32, at, message string) {
	objectReport(o.handle, severity, valid(at), valid(message))
}

// RequireRecreate says that the live object cannot be updated into this one.
func (o *Object) RequireRecreate(reason string) error {
	return call(func(out *reply) { objectRequireRecreate(o.handle, valid(reason), out) }).err()
}

// Discard drops the object from the set.
func (o *Object) Discard() error {
	return call(func(out *reply) { objectDiscard(o.handle, out) }).err()
}

func encode(value any) (string, error) {
	text, err := json.Marshal(value)
	return valid(string(text)), err
}

func decode(text string, into any) error {
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	return decoder.Decode(into)
}
